"""Why an endpoint gave no answer. Its words decide before its status, which often misleads."""

import re
from typing import Any, NamedTuple

from services.common.errors import FootnoteError, RateLimitError
from services.common.locales import Phrase, phrase
from services.common.text import well_formed
from services.llm.completion import EMPTY_REPLY
from services.llm.endpoints import Endpoint
from services.settings import Settings, endpoint_variable

_QUOTED_CHARS = 300
_CAUSES: dict[str, Phrase] = {
    "model_quota": phrase(
        "The model account has no credit or quota left. Top it up, or change {key}."
    ),
    "rate_limited": phrase("The model endpoint is limiting requests. Try again shortly."),
    "too_long": phrase(
        "The request was too long for the model. Lower FOOTNOTE_CONTEXT_CHARS, or "
        "FOOTNOTE_FILE_CHARS for links and files."
    ),
    "model_filtered": phrase(
        "The model endpoint's content filter refused this request. Try other words."
    ),
    "model_region": phrase(
        "The model endpoint does not serve this region. Set {url} to one that does."
    ),
    "model_key": phrase("The model endpoint rejected the key. Check {key}."),
    "model_name": phrase(
        "The endpoint does not know the model {model}, or this key may not use it. Check "
        "FOOTNOTE_MODEL, or wherever else that model is named."
    ),
    "model_url": phrase("There is no chat endpoint at {url}. It usually ends in /v1."),
    "model_failed": phrase("The model endpoint reported a fault of its own. Try again shortly."),
    "model_timeout": phrase(
        "The model did not answer in time. Check {url}, or raise FOOTNOTE_MODEL_TIMEOUT_S."
    ),
    "model_unreachable": phrase(
        "The model endpoint could not be reached. Check {url} and the network."
    ),
    "model_empty": EMPTY_REPLY,
    "no_tool_calling": phrase("This model or endpoint has no tool calling."),
}


class _Sign(NamedTuple):
    code: str
    words: str


# The first that matches explains a refusal. Numbers are Zhipu's codes.
_SIGNS = [
    # Qwen calls its limit of tokens a minute "insufficient_quota".
    _Sign(
        "rate_limited",
        r"allocated quota|throttling|insufficient_quota.*(?:aliyun|alibabacloud)|(?:aliyun|"
        r"alibabacloud).*insufficient_quota",
    ),
    _Sign(
        "model_quota",
        r"insufficient.(?:quota|balance)|arrearage|credit balance|free.?tier.?only|"
        r"exceeded_current_quota|spend_limit_reached|PerDay|余额不足|欠费|code\W+1113\b",
    ),
    _Sign("rate_limited", r"rate.?limit|too many requests"),
    _Sign(
        "too_long",
        r"context.(?:length|size|window)|(?<!took )(?<!takes )(?<!taking )too long|too many tokens|"
        r"input length|token limit|input token count|超长|长度超[过出]|code\W+1261\b",
    ),
    _Sign(
        "model_filtered",
        r"content.(?:filter|exists.risk|management)|data_?inspection|moderation|high risk|敏感|"
        r"code\W+1301\b",
    ),
    _Sign("model_region", r"unsupported.country|in your region|location is not supported"),
    _Sign(
        "model_name",
        r"model.{0,80}(?:not.found|not.exist)|(?:invalid|unknown|not a valid|not found the).model|"
        r"model names|deployment.?not.?found|模型不存在|code\W+1211\b",
    ),
    _Sign("model_key", r"api.?key"),
]
_STATUSES = {
    401: "model_key",
    402: "model_quota",
    404: "model_url",
    405: "model_url",
    408: "model_timeout",
    413: "too_long",
    429: "rate_limited",
}


def fault(code: str, endpoint: Endpoint) -> FootnoteError:
    names = {
        "key": endpoint_variable(endpoint.name, "KEY"),
        "url": endpoint_variable(endpoint.name, "URL"),
        "model": endpoint.full_name,
    }
    return FootnoteError(_CAUSES[code].fill(**names), code=code)


def explain_error(error: Exception, endpoint: Endpoint, settings: Settings) -> FootnoteError:
    import httpx2
    import openai

    if isinstance(error, FootnoteError):
        return error
    if isinstance(error, TimeoutError | openai.APITimeoutError | httpx2.TimeoutException):
        return fault("model_timeout", endpoint)
    if isinstance(error, openai.APIConnectionError | httpx2.TransportError):
        return fault("model_unreachable", endpoint)
    status, body = getattr(error, "status_code", 0), getattr(error, "body", None)
    code = _find_cause(status, str(body or ""), endpoint)
    if code == "rate_limited":
        wait = (
            error.response.headers.get("Retry-After", "")
            if isinstance(error, openai.APIStatusError)
            else ""
        )
        wait_s = max(float(wait), 0.1) if wait.isdecimal() else 1
        return RateLimitError(fault(code, endpoint), retry_after_s=wait_s)
    if code:
        return fault(code, endpoint)
    if not 400 <= status < 500:
        return fault("model_failed", endpoint)
    refused = phrase("The model endpoint refused the request (HTTP {status}), and said: “{words}”")
    return FootnoteError(
        refused.fill(status=status, words=_quote(body, settings)), code="model_refused"
    )


def _find_cause(status: int, body: str, endpoint: Endpoint) -> str | None:
    if status == 401:
        return "model_key"
    said = f"{body} {endpoint.base_url}" if status == 429 else body
    for sign in _SIGNS:
        if _can_mean(status, sign.code) and re.search(sign.words, said, re.IGNORECASE | re.DOTALL):
            return sign.code
    return _STATUSES.get(status)


def _can_mean(status: int, code: str) -> bool:
    if status == 429:  # a limit of tokens a minute is no fault of the request's length
        return code in ("rate_limited", "model_quota")
    return status < 500 or code != "model_key"  # a server that cannot look a key up is down


def _quote(body: Any, settings: Settings) -> str:
    """Return the endpoint's own message, without any key, whole or masked, that it echoes."""
    message = body.get("message") or body.get("detail") or body if isinstance(body, dict) else body
    text = settings.redact(well_formed(str(message or "")[:10_000]))
    text = re.sub(r"<[^<>]{0,300}>", " ", text) if text.lstrip().startswith("<") else text
    return " ".join(re.sub(r"\bsk-[\w*.-]+", "***", text).split())[:_QUOTED_CHARS]
