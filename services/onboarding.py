"""What the first screen suggests, and the changes that the Setup page makes."""

from urllib.parse import urlsplit

from services.errors import UsageError
from services.llm.endpoints import find_endpoint
from services.retrieval import Policy, provider_label
from services.settings import PROVIDER_SETTINGS, Settings, env_name

Example = tuple[str, str]  # English, Chinese

MANUAL_EXAMPLES: list[Example] = [
    ("What happens when a search provider fails?", "搜索服务出故障时会怎样？"),
    ("How do I share Footnote with colleagues?", "怎样把 Footnote 分享给同事？"),
    ("How do I import the workflow into Dify?", "怎样把工作流导入 Dify？"),
]
_WEB_EXAMPLES: list[Example] = [
    ("What is the latest stable version of Python?", "Python 最新的稳定版本是多少？"),
    ("What happened in AI this week?", "本周人工智能领域有哪些新闻？"),
    ("Who won the most recent Nobel Prize in Physics?", "最近一届诺贝尔物理学奖得主是谁？"),
]


def example_questions(settings: Settings) -> list[Example]:
    """Return questions that can be answered with these settings."""
    if any(name not in ("folder", "ddgs") for name in settings.provider_chain):
        return _WEB_EXAMPLES
    if settings.folder and "folder" in settings.provider_chain:
        from services.retrieval.providers.folder import document_titles

        return [(title, title) for title in document_titles(settings)[:3]]
    manual = MANUAL_EXAMPLES if "folder" in settings.provider_chain else []
    web = _WEB_EXAMPLES if "ddgs" in settings.provider_chain else []
    return [*manual, *web][:4]


def describe_setup(settings: Settings, *, with_advice: bool = True) -> tuple[str, str]:
    """Return one line, in English and in Chinese, on what is connected and what a key would add."""
    own = {} if settings.folder else {"folder": ("Footnote's manual", "Footnote 手册")}
    own |= {"ddgs": ("keyless web search", "免密钥网页搜索")}
    names = [own.get(name, (provider_label(name),) * 2) for name in settings.provider_chain]
    chain, chain_zh = (" → ".join(column) for column in zip(*names, strict=True))
    model = find_endpoint(settings).model if settings.has_model else None
    text = f"Search: {chain}. Model: {model or 'none, so answers are quotations'}."
    text_zh = f"搜索：{chain_zh}。模型：{model or '无，因此回答只是原文摘录'}。"
    if with_advice and not model:
        text += " A model key in Setup adds written answers and the greyed-out modes."
        text_zh += "在“设置”中添加模型密钥，即可生成回答并启用灰色的模式。"
    if with_advice and set(settings.provider_chain) <= {"ddgs", "folder"}:
        text += " A search key adds dependable web results."
        text_zh += "添加搜索密钥可获得稳定的网页结果。"
    return text, text_zh


def policy_for(question: str, settings: Settings, drill: frozenset[str] = frozenset()) -> Policy:
    """Send the examples about Footnote to its manual: the web would find another "Footnote"."""
    has_manual = "folder" in settings.provider_chain and not settings.folder
    if has_manual and not drill and any(question in example for example in MANUAL_EXAMPLES):
        return Policy(providers=("folder",))
    return Policy(drill=drill)


def model_changes(
    settings: Settings, base_url: str, key: str, model: str, small_model: str
) -> dict[str, str]:
    """A blank key keeps the saved one, but only for the host that it was saved for."""
    changes = {
        "OPENAI_BASE_URL": base_url,
        "FOOTNOTE_MODEL": model,
        "FOOTNOTE_SMALL_MODEL": small_model,
    }
    if not base_url.strip():
        raise UsageError("Enter the endpoint's base URL.", "请填写接口地址。")
    saved_host = urlsplit(find_endpoint(settings).base_url).netloc
    if key.strip() or base_url.strip().partition("://")[2].partition("/")[0] != saved_host:
        changes["OPENAI_API_KEY"] = key
    return changes


def provider_changes(settings: Settings, name: str, value: str) -> dict[str, str]:
    """Connect a provider, or with a blank value disconnect it, and keep the order in step."""
    changes = {env_name(PROVIDER_SETTINGS[name] or ""): value}
    if settings.providers:
        others = [listed for listed in settings.providers if listed != name]
        is_listed = name in settings.providers
        order = (settings.providers if is_listed else [*others, name]) if value.strip() else others
        changes["FOOTNOTE_PROVIDERS"] = ",".join(order)
    return changes


def password_changes(settings: Settings, password: str, admin_password: str) -> dict[str, str]:
    """A blank keeps the saved password. Refuse what would lock the editor out, or let all in."""
    password = password.strip() or settings.password
    admin_password = admin_password.strip() or settings.admin_password
    if not admin_password or password == admin_password:
        raise UsageError(
            "Set an editor's password that differs from the visitors' one.",
            "请设置一个与访客密码不同的编辑者密码。",
        )
    return {"FOOTNOTE_PASSWORD": password, "FOOTNOTE_ADMIN_PASSWORD": admin_password}
