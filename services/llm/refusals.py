"""Why an endpoint gave no answer, in our own words, and whether asking differently can help."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from services.errors import FootnoteError, RateLimitError

if TYPE_CHECKING:
    import openai

# The first row whose statuses or words match a refusal explains it.
_REFUSALS: list[tuple[tuple[int, ...], str, str, str, str]] = [
    (
        (402,),
        "insufficient.(?:quota|balance)|arrearage",
        "model_quota",
        "The model account has no credit left. Top it up, or change OPENAI_API_KEY.",
        "模型账户余额不足。请充值，或更换 OPENAI_API_KEY。",
    ),
    (
        (429,),
        "$^",
        "rate_limited",
        "The model endpoint is limiting requests. Try again shortly.",
        "模型接口正在限流，请稍后再试。",
    ),
    (
        (413,),
        "context.(?:length|size|window)|too long|too many tokens|input length",
        "too_long",
        "The request was too long for the model. Lower FOOTNOTE_CONTEXT_CHARS.",
        "请求超出了模型的长度上限。请调低 FOOTNOTE_CONTEXT_CHARS。",
    ),
    (
        (),
        "content.filter|data_inspection|moderation",
        "model_filtered",
        "The model endpoint's content filter refused this request. Try other words.",
        "模型接口的内容审核拒绝了这个请求，请换一种问法。",
    ),
    (
        (),
        "unsupported.country|in your region|location is not supported",
        "model_region",
        "The model endpoint does not serve this region. Set OPENAI_BASE_URL to one that does.",
        "模型接口不向当前地区提供服务。请把 OPENAI_BASE_URL 换成可用的接口。",
    ),
    (
        (401, 403),
        "api.key",
        "model_key",
        "The model endpoint rejected the key. Check OPENAI_API_KEY.",
        "模型接口拒绝了密钥。请检查 OPENAI_API_KEY。",
    ),
    (
        (),
        "model.{0,80}(?:not.found|not.exist)|(?:invalid|unknown|not a valid).model|model names",
        "model_name",
        "The endpoint does not know this model. Set FOOTNOTE_MODEL (and FOOTNOTE_SMALL_MODEL, "
        "if you use it) to a model that it serves.",
        "接口不认识这个模型。请把 FOOTNOTE_MODEL（以及 FOOTNOTE_SMALL_MODEL）设为它提供的模型。",
    ),
    (
        (404, 405),
        "$^",
        "model_url",
        "There is no chat endpoint at OPENAI_BASE_URL. It usually ends in /v1.",
        "OPENAI_BASE_URL 不是对话接口的地址，它通常以 /v1 结尾。",
    ),
]


def explain_refusal(status: int, body: str) -> FootnoteError:
    """Return our own words for an endpoint's error. Its body may echo the key, so none is kept."""
    for statuses, words, code, text, text_zh in _REFUSALS:
        if status in statuses or (body and re.search(words, body, re.IGNORECASE)):
            return FootnoteError(text, text_zh, code=code)
    if status in (400, 422):
        return FootnoteError(
            f"The model endpoint refused the request (HTTP {status}). Check FOOTNOTE_MODEL.",
            f"模型接口拒绝了请求（HTTP {status}）。请检查 FOOTNOTE_MODEL。",
            code="model_refused",
        )
    return FootnoteError(
        "The model endpoint reported a fault of its own. Try again shortly.",
        "模型接口出现故障，请稍后再试。",
        code="model_failed",
    )


def explain_error(error: Exception) -> FootnoteError:
    import openai

    if isinstance(error, FootnoteError):
        return error
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return FootnoteError(
            "The model did not answer in time. Check OPENAI_BASE_URL, or raise "
            "FOOTNOTE_MODEL_TIMEOUT_S.",
            "模型没有及时回答。请检查 OPENAI_BASE_URL，或调高 FOOTNOTE_MODEL_TIMEOUT_S。",
            code="model_timeout",
        )
    if isinstance(error, openai.APIConnectionError):
        return FootnoteError(
            "The model endpoint could not be reached. Check OPENAI_BASE_URL and the network.",
            "无法连接模型接口。请检查 OPENAI_BASE_URL 和网络。",
            code="model_unreachable",
        )
    failure = explain_refusal(getattr(error, "status_code", 0), str(getattr(error, "body", "")))
    if isinstance(error, openai.APIStatusError) and failure.code == "rate_limited":
        wait = error.response.headers.get("Retry-After", "")
        wait_s = max(float(wait), 0.1) if wait.isdecimal() else 1
        return RateLimitError(failure.text, failure.text_zh, retry_after_s=wait_s)
    return failure


def blame_parameters(error: "openai.APIError", sent: Sequence[str], *, has_tools: bool) -> set[str]:
    """Return the optional parameters to leave out after a refusal, if that can help."""
    status, body = getattr(error, "status_code", 0), str(error.body)
    if status in (400, 422) and (named := {n for n in sent if re.search(rf"\b{n}\b", body)}):
        return named
    # OpenRouter refuses tools with a 404, and llama.cpp with a 500.
    if has_tools and status in (400, 404, 422, 500) and re.search("(?i)tool|function.call", body):
        raise FootnoteError(
            "This model or endpoint has no tool calling.",
            "这个模型或接口不支持工具调用。",
            code="no_tool_calling",
        ) from None
    return set(sent) if explain_error(error).code == "model_refused" else set()
