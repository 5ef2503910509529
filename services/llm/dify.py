"""Dify's Service API: the requests, the stream of events, and what each failure means."""

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import requests

from services.errors import FootnoteError, RateLimitError
from services.llm.endpoints import is_local
from services.llm.messages import find_json
from services.settings import Settings

Json = dict[str, Any]
_SILENCE_S = 45  # Dify sends a ping every 10 s

# Dify's own messages can quote the keys of its models and tools, so none is shown.
_FAILURES = {
    "unauthorized": (
        "Dify rejected the key. Set DIFY_API_KEY to the key on the app's API Access page.",
        "Dify 拒绝了密钥。请把 DIFY_API_KEY 设为应用“访问 API”页面中的密钥。",
    ),
    "not_chat_app": (
        "DIFY_API_KEY belongs to an app that cannot chat. Use the key of a chatflow.",
        "DIFY_API_KEY 对应的应用不支持对话。请使用 Chatflow 应用的密钥。",
    ),
    "app_unavailable": (
        "The Dify app is not available. Publish it in Dify.",
        "Dify 应用不可用。请先在 Dify 中发布。",
    ),
    "invalid_param": (
        "Dify could not run the app. Check that it is published and has no required input field.",
        "Dify 无法运行该应用。请确认应用已发布，且没有必填的输入字段。",
    ),
    "provider_not_initialize": (
        "The Dify app has no working model. Set one up in Dify, under Model Provider.",
        "Dify 应用没有可用的模型。请在 Dify 的“模型供应商”中设置。",
    ),
    "provider_quota_exceeded": (
        "The Dify app's model has no quota left. Add your own model key in Dify.",
        "Dify 应用的模型额度已用完。请在 Dify 中添加自己的模型密钥。",
    ),
    "rate_limit_error": (
        "The quota of the Dify plan is used up.",
        "Dify 套餐的额度已用完。",
    ),
    "not_found": (
        "There is no Dify API at DIFY_BASE_URL. It looks like https://api.dify.ai/v1.",
        "DIFY_BASE_URL 不是 Dify 的 API 地址，正确的形式如 https://api.dify.ai/v1。",
    ),
    "unreachable": (
        "Dify could not be reached, or went silent. Check DIFY_BASE_URL and the network.",
        "无法连接 Dify，或 Dify 没有响应。请检查 DIFY_BASE_URL 和网络。",
    ),
    "paused": (
        "The Dify app is waiting for a form to be filled in, which Footnote cannot show.",
        "Dify 应用正在等待填写表单，而 Footnote 无法显示该表单。",
    ),
    "failed": (
        "The Dify app failed to answer. Its logs in Dify have the details.",
        "Dify 应用未能回答。详情请查看 Dify 中的日志。",
    ),
}


def read_app_name(settings: Settings) -> str:
    """Return the name of the key's app, if Footnote can chat with it. No model is called."""
    info = _parse(_request(settings, "/info").content)
    if not isinstance(info.get("name"), str):
        raise failure("not_found")
    if info.get("mode") in ("workflow", "completion"):
        raise failure("not_chat_app")
    # This one is refused until the app is published.
    form = _parse(_request(settings, "/parameters").content).get("user_input_form") or []
    if any(field.get("required") for item in form for field in item.values()):
        raise failure("invalid_param")
    return info["name"]


def stream_chat(settings: Settings, question: str, user: str, conversation: str) -> Iterator[Json]:
    """Yield Dify's events, and {} for any other line. A conversation that is gone starts anew."""
    body: Json = {"query": question, "inputs": {}, "user": user, "response_mode": "streaming"}
    body["auto_generate_name"] = False  # saves a model call
    try:
        response = _request(settings, "/chat-messages", {**body, "conversation_id": conversation})
    except FootnoteError as error:
        if not (conversation and error.code == "dify_not_found"):
            raise
        response = _request(settings, "/chat-messages", {**body, "conversation_id": ""})
    with response, contextlib.suppress(requests.RequestException):  # shows as a missing end
        if "text/event-stream" not in response.headers.get("Content-Type", ""):
            raise failure("not_found")
        for line in response.iter_lines(chunk_size=2**16):
            yield _parse(line)


def stop_task(settings: Settings, task_id: str, user: str) -> None:
    with contextlib.suppress(FootnoteError):  # the reader has left, so nobody could be told
        _request(settings, f"/chat-messages/{task_id}/stop", {"user": user})


def _request(settings: Settings, path: str, body: Json | None = None) -> requests.Response:
    base_url = settings.dify_base_url.removesuffix("/chat-messages")
    base_url += "" if urlsplit(base_url).path else "/v1"
    try:
        with requests.Session() as session:
            session.trust_env = not is_local(base_url)
            response = session.request(
                "POST" if body else "GET",
                base_url + path,
                json=body,
                headers={"Authorization": f"Bearer {settings.dify_api_key}"},
                stream=path == "/chat-messages",
                timeout=(5, _SILENCE_S if path == "/chat-messages" else 10),
                allow_redirects=False,
            )
            if response.status_code == 200:
                return response
            code = _parse(response.content).get("code")
    except requests.RequestException:
        raise failure("unreachable") from None
    if response.status_code == 429 and code != "rate_limit_error":
        raise RateLimitError(
            "Dify is limiting requests. Try again shortly.", "Dify 正在限流，请稍后再试。"
        )
    raise failure(code or ("not_found" if response.status_code < 500 else "unreachable"))


def _parse(data: bytes) -> Json:
    return find_json(data.decode("utf-8", "replace"))


def failure(code: object) -> FootnoteError:
    known = str(code) if str(code) in _FAILURES else "failed"
    return FootnoteError(*_FAILURES[known], code=f"dify_{known}")
