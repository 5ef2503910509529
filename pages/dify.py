"""The flow as Dify chatflows: draw one, download it, import it, and connect to it."""

import json

import streamlit as st
import yaml

from pages.widgets import reporting_errors, show_message, t
from services.answering.modes.dify import check_connection
from services.dify import export_workflows
from services.dify.export import BACKED, STANDALONE, default_model_provider, exported_providers
from services.errors import UsageError
from services.llm.endpoints import find_endpoint
from services.retrieval import provider_label
from services.runtime import current_runtime
from services.settings import Settings, load_settings, save_settings

_COLOURS = {"llm": "#dbe7ff", "http-request": "#d9f2e3", "if-else": "#fdf0cf"}


def show() -> None:
    runtime = current_runtime()
    settings = runtime.settings
    st.title(t("Take it to Dify", "迁移到 Dify"))
    steps, drawing = st.columns([5, 4], gap="large")
    with steps:
        name = _choose_chatflow(settings)
        with st.container(horizontal=True):
            provider = st.text_input(
                t("Model provider in Dify", "Dify 中的模型供应商"),
                default_model_provider(settings),
                key="dify_provider",
            )
            model = st.text_input(
                t("Model", "模型"), find_endpoint(settings).model, key="dify_model"
            )
        with reporting_errors():
            prompts = runtime.prompts.live()
            text = export_workflows(settings, prompts, model_provider=provider, model=model)[name]
            st.download_button(
                t("Download with the live prompts", "下载（含当前生效的提示词）"),
                text,
                name,
                "application/yaml",
                type="primary",
                icon=":material/download:",
            )
            drawing.graphviz_chart(_draw(text))
        _show_import_steps(name, settings)
        _show_connection(settings)


def _choose_chatflow(settings: Settings) -> str:
    providers = [provider_label(name) for name in exported_providers(settings)]
    labels = {
        STANDALONE: t("Standalone", "独立运行"),
        BACKED: t("Backed by Footnote", "调用 Footnote"),
    }
    captions = [
        t(
            f"Needs only a model and a search key. Asks {', then '.join(providers)}.",
            f"只需要模型和搜索密钥。搜索顺序：{'、'.join(providers)}。",
        ),
        t(
            "Searches through this app, and so gains its providers, cache, breakers and quota.",
            "通过本应用搜索，可使用它的全部搜索服务、缓存、熔断和配额。",
        ),
    ]
    return st.radio(
        t("Chatflow", "对话流"),
        labels,
        format_func=labels.__getitem__,
        captions=captions,
        key="chatflow",
    )


def _show_import_steps(name: str, settings: Settings) -> None:
    if name == STANDALONE:
        keys = t(" or ", " 或 ").join(
            f"`{p.upper()}_API_KEY`" for p in exported_providers(settings)
        )
        secrets = t(f"fill in {keys}.", f"填写 {keys}。")
    else:
        secrets = t(
            "set `FOOTNOTE_API_KEY` to a key from `FOOTNOTE_API_KEYS`, and `FOOTNOTE_BASE_URL` to "
            "this app's address as Dify sees it. The manual's Dify page covers Docker.",
            "把 `FOOTNOTE_API_KEY` 设为 `FOOTNOTE_API_KEYS` 中的一个密钥，把 `FOOTNOTE_BASE_URL` "
            "设为 Dify 能访问到的本应用地址。Docker 的做法见手册的 Dify 一页。",
        )
    st.subheader(t("Import it", "导入"), anchor=False)
    st.markdown(
        t(
            "1. In Dify's Studio, choose **Import DSL file** and pick the download.\n"
            "2. Install the model's plugin, enter its key, and check the model in each LLM node.\n"
            f"3. Open **ENV** above the canvas, and {secrets}\n"
            "4. Ask a question in **Preview**, then **Publish**.",
            "1. 在 Dify 的工作室中选择 **导入 DSL 文件**，选中下载的文件。\n"
            "2. 安装模型插件并填写密钥，再确认每个 LLM 节点的模型。\n"
            f"3. 打开画布上方的 **ENV**，{secrets}\n"
            "4. 在 **预览** 中提一个问题，然后 **发布**。",
        )
    )


def _show_connection(settings: Settings) -> None:
    st.subheader(t("Chat with it here", "在这里与它对话"), anchor=False)
    st.markdown(
        t(
            "Copy these from the app's **API Access** page in Dify, and the chat offers the mode "
            "Dify.",
            "从 Dify 中该应用的 **访问 API** 页面复制以下两项，之后即可在对话中选择 Dify 模式。",
        )
    )
    with st.form("dify", border=False):
        url = st.text_input(
            t("API server", "API 服务器"),
            settings.dify_base_url,
            placeholder="https://api.dify.ai/v1",
            key="dify_url",
        )
        saved = t("Saved", "已保存") if settings.dify_api_key else "app-…"
        key = st.text_input(
            t("API key", "API 密钥"),
            type="password",
            placeholder=saved,
            autocomplete="off",
            key="dify_key",
        )
        is_asked = st.form_submit_button(
            t("Save and test the connection", "保存并测试连接"), icon=":material/cable:"
        )
    if is_asked:
        with reporting_errors():
            if key.strip():
                save_settings({"DIFY_BASE_URL": url, "DIFY_API_KEY": key})
            elif url.strip().rstrip("/") != settings.dify_base_url:  # a key is for one server
                raise UsageError("Enter the key for this server.", "请输入这个服务器的密钥。")
            app = check_connection(load_settings())
            show_message(t(f"Connected to “{app}”.", f"已连接到“{app}”。"), "success")


def _draw(text: str) -> str:
    """Return the exported graph in Graphviz's language, with the loop opened out."""
    graph = yaml.safe_load(text)["workflow"]["graph"]
    lines = [
        'bgcolor=transparent; ranksep=0.18; nodesep=0.15; edge [color="#8b93a1", arrowsize=0.6]',
        'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11, height=0.3,'
        ' color="#8b93a1", fontcolor="#1c2024"]',
    ]
    for node in graph["nodes"]:
        if data := node["data"]["title"] and node["data"]:
            label, about = (
                json.dumps(t(*words), ensure_ascii=False)
                for words in (data["title"].split(" | "), data["desc"].split("\n"))
            )
            colour = _COLOURS.get(data["type"], "#f1f2f4")
            lines.append(f'{node["id"]} [label={label}, tooltip={about}, fillcolor="{colour}"]')
    for edge in graph["edges"]:
        source = {"searchstart": "search", "search": "record"}.get(edge["source"], edge["source"])
        style = "dashed" if edge["sourceHandle"] == "fail-branch" else "solid"
        lines.append(f"{source} -> {edge['target']} [style={style}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"
