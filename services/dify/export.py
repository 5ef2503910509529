"""The two chatflows as files that Dify imports, from the app's own prompts and settings."""

import re
import uuid
from collections.abc import Sequence
from urllib.parse import urlsplit

from services.dify.chatflow import SERVICES, build_chatflow
from services.dify.graph import Graph, Json
from services.errors import UsageError
from services.llm.endpoints import find_endpoint
from services.locales import Phrase, phrase
from services.prompts import Prompts
from services.prompts.exchange import dump_yaml
from services.reading.budget import default_budget_chars
from services.settings import Settings

STANDALONE, BACKED = "footnote-standalone.yml", "footnote-backed.yml"
_FOOTNOTE_FROM_DOCKER = "http://host.docker.internal:8501"
_PLUGIN_OF_HOST = {
    "api.openai.com": "openai",
    "api.deepseek.com": "deepseek",
    "dashscope.aliyuncs.com": "tongyi",
    "dashscope-intl.aliyuncs.com": "tongyi",
    "localhost:11434": "ollama",
}
# Dify offers to install a plugin that is named with its checksum. Others are installed by hand.
_PLUGIN_RELEASES = {
    "langgenius/openai": "0.3.8@592c8252795b5f75807de2d609a03196ed02596b409f7642b4a07548c7ff57ef",
    "langgenius/openai_api_compatible": (
        "0.0.73@4cf123ffaa4556f079bed6c47f3a462cc825504b859b183239e74eb19136a4b5"
    ),
}
_FEATURES_OFF = (
    "file_upload",
    "retriever_resource",
    "sensitive_word_avoidance",
    "speech_to_text",
    "suggested_questions_after_answer",
    "text_to_speech",
)
_APPS = {
    STANDALONE: (
        "Footnote (standalone)",
        phrase("Answers from the live web, with checked citations."),
    ),
    BACKED: (
        "Footnote (backed by its API)",
        phrase("Searches through Footnote, with its cache, breakers and quota."),
    ),
}


def export_workflows(
    settings: Settings,
    prompts: Prompts,
    *,
    model_provider: str | None = None,
    model: str | None = None,
) -> dict[str, str]:
    """Return the YAML of each chatflow by its file name. Keys are exported empty."""
    provider = _full_name((model_provider or "").strip() or default_model_provider(settings))
    model = (model or "").strip()
    own_model = find_endpoint(settings).model
    writer = {"provider": provider, "name": model or own_model}
    is_own = writer["name"] == own_model
    planner = {**writer, "name": (is_own and settings.small_model) or writer["name"]}
    files = {}
    for name in _APPS:
        services = services_of(name, settings)
        graph = build_chatflow(services, prompts, writer, planner)
        files[name] = dump_yaml(_document(name, graph, _variables(services, settings), provider))
    return files


def services_of(chatflow: str, settings: Settings) -> list[str]:
    """Return the services that a chatflow searches through, in order."""
    return exported_providers(settings) if chatflow == STANDALONE else ["footnote"]


def exported_providers(settings: Settings) -> list[str]:
    """Return the user's providers that the standalone chatflow can call, or the usual two."""
    return [name for name in settings.provider_chain if name in SERVICES] or ["tavily", "serpapi"]


def default_model_provider(settings: Settings) -> str:
    host = urlsplit(find_endpoint(settings).base_url).netloc
    return _PLUGIN_OF_HOST.get(host, "openai_api_compatible")


def _full_name(provider: str) -> str:
    if re.fullmatch(r"[\w-]+", provider, re.ASCII):
        return f"langgenius/{provider}/{provider}".lower()
    if re.fullmatch(r"[\w-]+/[\w-]+/[\w-]+", provider, re.ASCII):
        return provider.lower()
    raise UsageError(
        phrase(
            "Write the model provider as Dify names it: deepseek, or langgenius/deepseek/deepseek."
        )
    )


def _variables(services: Sequence[str], settings: Settings) -> list[Json]:
    rows: list[tuple[str, str, object, Phrase]] = []
    for name in services:
        url = getattr(settings, f"{name}_base_url", _FOOTNOTE_FROM_DOCKER)
        url = settings.redact(re.sub(r"//[^/]*@", "//", url))  # without a gateway's password
        rows.append((f"{name}_api_key", "secret", "", phrase("Paste the key here.")))
        rows.append((f"{name}_base_url", "string", url, phrase("Scheme and host.")))
    about = phrase("Source text for one answer.")
    rows.append(
        ("context_chars", "number", settings.context_chars or default_budget_chars([]), about)
    )
    return [
        {
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
            "name": name.upper(),
            "description": " ".join(description),
            "value_type": kind,
            "value": value,
            "selector": ["env", name.upper()],
        }
        for name, kind, value, description in rows
    ]


def _document(name: str, graph: Graph, variables: list[Json], model_provider: str) -> Json:
    plugin = model_provider.rpartition("/")[0]
    dependencies = [
        {"type": "marketplace", "value": {"marketplace_plugin_unique_identifier": f"{plugin}:{v}"}}
        for known, v in _PLUGIN_RELEASES.items()
        if known == plugin
    ]
    return {
        "version": "0.6.0",
        "kind": "app",
        "app": {
            "name": _APPS[name][0],
            "description": " ".join(_APPS[name][1]),
            "mode": "advanced-chat",
            "icon": "🔎",
            "icon_type": "emoji",
            "icon_background": "#E0F2FE",
            "use_icon_as_answer_icon": False,
        },
        "dependencies": dependencies,
        "workflow": {
            "environment_variables": variables,
            "conversation_variables": [],
            "features": {
                "opening_statement": "",
                "suggested_questions": [],
                **{feature: {"enabled": False} for feature in _FEATURES_OFF},
            },
            "graph": {
                "viewport": {"x": 60, "y": 160, "zoom": 0.6},
                "nodes": graph.nodes,
                "edges": graph.edges,
            },
        },
    }
