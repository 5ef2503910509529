version: 0.6.0
kind: app
app:
  name: Footnote (as the model)
  description: |-
    The same answer as Fast, checked and streamed. Footnote must keep running. 回答与“快速”模式相同，经过检查并流式输出。Footnote 需要保持运行。
  mode: advanced-chat
  icon: 🔎
  icon_type: emoji
  icon_background: '#E0F2FE'
  use_icon_as_answer_icon: false
dependencies: []
workflow:
  environment_variables: []
  conversation_variables: []
  features:
    opening_statement: ''
    suggested_questions: []
    file_upload:
      enabled: false
    retriever_resource:
      enabled: false
    sensitive_word_avoidance:
      enabled: false
    speech_to_text:
      enabled: false
    suggested_questions_after_answer:
      enabled: false
    text_to_speech:
      enabled: false
  graph:
    viewport:
      x: 60
      y: 280
      zoom: 0.6
    nodes:
    - id: start
      type: custom
      position:
        x: 0
        y: 0
      data:
        type: start
        title: Question | 问题
        desc: |-
          The user's message
          用户的消息
        variables: []
    - id: footnote
      type: custom
      position:
        x: 320
        y: 0
      data:
        type: llm
        title: Ask Footnote | 请求 Footnote
        desc: |-
          Plans, searches, reads, writes and checks
          规划、搜索、阅读、撰写并检查
        model:
          provider: langgenius/openai_api_compatible/openai_api_compatible
          name: footnote-fast
          mode: chat
          completion_params: {}
        prompt_template:
        - role: system
          text: ''
        memory:
          window:
            enabled: true
            size: 10
          query_prompt_template: '{{#sys.query#}}'
        context:
          enabled: false
          variable_selector: []
        vision:
          enabled: false
        reasoning_format: separated
    - id: reply
      type: custom
      position:
        x: 640
        y: 0
      data:
        type: answer
        title: Answer | 回答
        desc: |-
          Streams, since Footnote has checked it
          Footnote 已检查过，因此可以流式输出
        answer: '{{#footnote.text#}}'
        variables: []
    - id: note_1
      type: custom-note
      position:
        x: 0
        y: -290
      data:
        type: ''
        title: ''
        desc: ''
        text: |-
          {"root": {"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "root", "children": [{"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "paragraph", "children": [{"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1, "text": "Footnote as the model | 以 Footnote 为模型", "format": 1}]}, {"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "paragraph", "children": [{"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1, "text": "Under Model Provider, add the model footnote-fast to OpenAI-API-compatible, with Footnote's address followed by /v1, a key from its Setup page, and a context size of 32000.", "format": 0}]}, {"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "paragraph", "children": [{"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1, "text": "The running Footnote answers with its live prompts and settings. Change them there: a prompt in this node is not used.", "format": 0}]}, {"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "paragraph", "children": [{"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1, "text": "在“模型供应商”的 OpenAI-API-compatible 中添加模型 footnote-fast，地址填 Footnote 的地址加 /v1，密钥在其“设置”页生成，上下文长度填 32000。", "format": 0}]}, {"direction": "ltr", "format": "", "indent": 0, "version": 1, "type": "paragraph", "children": [{"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1, "text": "由正在运行的 Footnote 按它当前生效的提示词和设置回答。请在 Footnote 中修改；写在这个节点里的提示词不会生效。", "format": 0}]}]}}
        theme: blue
        width: 900
        height: 230
        author: Footnote
        showAuthor: false
      width: 900
      height: 230
    edges:
    - id: start-source-footnote
      type: custom
      data:
        sourceType: start
        targetType: llm
      source: start
      sourceHandle: source
      target: footnote
      targetHandle: target
    - id: footnote-source-reply
      type: custom
      data:
        sourceType: llm
        targetType: answer
      source: footnote
      sourceHandle: source
      target: reply
      targetHandle: target
