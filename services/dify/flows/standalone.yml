# Needs no Footnote: one search with a fallback, a plain ranking and a short check.
# shared.yml explains the tags, and providers.yml has the two requests.
version: "0.6.0"
kind: app
app: !part app
dependencies: []
workflow:
  environment_variables: !value variables
  conversation_variables: []
  features: !part features
  graph:
    viewport: {x: 60, y: 280, zoom: 0.5}
    nodes:
      - {id: start, type: custom, position: {x: 0, y: 0}, data: !part start }
      - {id: date, type: custom, position: {x: 320, y: 0}, data: !part date }
      - {id: rewrite, type: custom, position: {x: 640, y: 0}, data: !part rewrite }
      - id: request
        type: custom
        position: {x: 960, y: 0}
        data:
          type: code
          title: Build the request | 生成请求
          desc: One query, kept to SITES. 生成一条查询，并限定在 SITES 之内。
          code_language: python3
          variables:
            - {variable: rewrite, value_selector: [rewrite, text]}
            - {variable: message, value_selector: [sys, query]}
            - {variable: sites, value_selector: [env, SITES]}
            - {variable: results, value_selector: [env, RESULTS_PER_QUERY]}
          outputs:
            question: {type: string, children: null}
            rewritten: {type: string, children: null}
            query: {type: string, children: null}
            sites: {type: string, children: null}
            tavily: {type: string, children: null}
            tavily_snippets: {type: string, children: null}
            bocha: {type: string, children: null}
            serpapi_query: {type: string, children: null}
            serpapi_period: {type: string, children: null}
            serpapi_language: {type: string, children: null}
          code: !code build_request.py
      - id: needs_search
        type: custom
        position: {x: 1280, y: 0}
        data:
          type: if-else
          title: Search needed? | 需要搜索吗？
          desc: A greeting or a rewording needs none. 问候或改写不需要搜索。
          cases:
            - id: "true"
              case_id: "true"
              logical_operator: and
              conditions:
                - id: has_query
                  varType: string
                  variable_selector: [request, query]
                  comparison_operator: not empty
                  value: ""
      - id: search
        type: custom
        position: {x: 1600, y: 220}
        data: !value search
      - id: fallback
        type: custom
        position: {x: 1920, y: 440}
        data: !value fallback
      - id: sources
        type: custom
        position: {x: 2240, y: 0}
        data:
          type: code
          title: Choose the passages | 挑选段落
          desc: Drops other sites, and ranks the rest by BM25. 去掉其他网站，其余按 BM25 排序。
          code_language: python3
          variables:
            - {variable: body, value_selector: [search, body]}
            - {variable: error, value_selector: [search, error_type]}
            - {variable: fallback, value_selector: [fallback, body]}
            - {variable: question, value_selector: [request, question]}
            - {variable: query, value_selector: [request, query]}
            - {variable: sites, value_selector: [request, sites]}
            - {variable: tokens, value_selector: [env, CONTEXT_TOKENS]}
            - {variable: chars, value_selector: [env, CONTEXT_CHARS]}
            - {variable: today, value_selector: [date, today]}
            - {variable: answer_without_search, value_selector: [env, ANSWER_WITHOUT_SEARCH]}
            - {variable: nothing_found, value_selector: [env, NOTHING_FOUND]}
            - {variable: search_unavailable, value_selector: [env, SEARCH_UNAVAILABLE]}
          outputs:
            instruction: {type: string, children: null}
            passages: {type: string, children: null}
            footnote_record: {type: string, children: null}  # the mode dify shows these sources
          code: !code choose_passages.py
      - {id: write, type: custom, position: {x: 2560, y: 0}, data: !part write }
      - id: check
        type: custom
        position: {x: 2880, y: 0}
        data:
          type: code
          title: Check the answer | 检查回答
          desc: Checks citations, links and personal data, and lists the sources.
            检查引用、链接和个人信息，并列出来源。
          code_language: python3
          variables:
            - {variable: text, value_selector: [write, text]}
            - {variable: question, value_selector: [request, question]}
            - {variable: rewritten, value_selector: [request, rewritten]}
            - {variable: record, value_selector: [sources, footnote_record]}
          outputs:
            answer: {type: string, children: null}
            source_list: {type: string, children: null}
            footnote_notices: {type: string, children: null}
          code: !code check_answer.py
      - id: reply
        type: custom
        position: {x: 3200, y: 0}
        data:
          type: answer
          title: Answer | 回答
          desc: Arrives whole, because it is checked first. 先检查，因此一次性显示。
          answer: "{{#check.answer#}}{{#check.source_list#}}"
          variables: []
      - {id: setup_note, type: custom-note, position: {x: 0, y: -340}, data: !value setup_note }
      - {id: prompts_note, type: custom-note, position: {x: 640, y: -340}, data: !part prompts_note }
      - {id: knowledge_note, type: custom-note, position: {x: 2240, y: -340}, data: !part knowledge_note }
      - id: stream_note
        type: custom-note
        position: {x: 2880, y: -340}
        data: !note
          - Stream, without the check | 放弃检查，换取流式输出
          - In Answer, replace the variable answer with the text of Write the answer. The list of
            sources still follows, but false citations, links, images and personal data reach the
            reader.
          - 在“回答”里，把变量 answer 换成“撰写回答”的 text。来源列表仍会显示，但错误的引用、链接、图片和个人信息会原样显示。
    edges:
      - {id: e1, source: start, sourceHandle: source, target: date, targetHandle: target}
      - {id: e2, source: date, sourceHandle: source, target: rewrite, targetHandle: target}
      - {id: e3, source: rewrite, sourceHandle: source, target: request, targetHandle: target}
      - {id: e4, source: request, sourceHandle: source, target: needs_search, targetHandle: target}
      - {id: e5, source: needs_search, sourceHandle: "true", target: search, targetHandle: target}
      - {id: e6, source: needs_search, sourceHandle: "false", target: sources, targetHandle: target}
      - {id: e7, source: search, sourceHandle: source, target: sources, targetHandle: target}
      - {id: e8, source: search, sourceHandle: fail-branch, target: fallback, targetHandle: target}
      - {id: e9, source: fallback, sourceHandle: source, target: sources, targetHandle: target}
      - {id: e10, source: sources, sourceHandle: source, target: write, targetHandle: target}
      - {id: e11, source: write, sourceHandle: source, target: check, targetHandle: target}
      - {id: e12, source: check, sourceHandle: source, target: reply, targetHandle: target}
