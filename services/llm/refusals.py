"""Why an endpoint gave no answer, in our own words, and whether asking differently can help."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from services.errors import FootnoteError, RateLimitError
from services.locales import Phrase, phrase

if TYPE_CHECKING:
    import openai

# The first row whose statuses or words match a refusal explains it.
_REFUSALS: list[tuple[tuple[int, ...], str, str, Phrase]] = [
    (
        (402,),
        "insufficient.(?:quota|balance)|arrearage",
        "model_quota",
        phrase("The model account has no credit left. Top it up, or change OPENAI_API_KEY."),
    ),
    (
        (429,),
        "$^",
        "rate_limited",
        phrase("The model endpoint is limiting requests. Try again shortly."),
    ),
    (
        (413,),
        "context.(?:length|size|window)|too long|too many tokens|input length",
        "too_long",
        phrase("The request was too long for the model. Lower FOOTNOTE_CONTEXT_CHARS."),
    ),
    (
        (),
        "content.filter|data_inspection|moderation",
        "model_filtered",
        phrase("The model endpoint's content filter refused this request. Try other words."),
    ),
    (
        (),
        "unsupported.country|in your region|location is not supported",
        "model_region",
        phrase(
            "The model endpoint does not serve this region. Set OPENAI_BASE_URL to one that does."
        ),
    ),
    (
        (401, 403),
        "api.key",
        "model_key",
        phrase("The model endpoint rejected the key. Check OPENAI_API_KEY."),
    ),
    (
        (),
        "model.{0,80}(?:not.found|not.exist)|(?:invalid|unknown|not a valid).model|model names",
        "model_name",
        phrase(
            "The endpoint does not know this model. Set FOOTNOTE_MODEL (and FOOTNOTE_SMALL_MODEL, "
            "if you use it) to a model that it serves."
        ),
    ),
    (
        (404, 405),
        "$^",
        "model_url",
        phrase("There is no chat endpoint at OPENAI_BASE_URL. It usually ends in /v1."),
    ),
]


def explain_refusal(status: int, body: str) -> FootnoteError:
    """Return our own words for an endpoint's error. Its body may echo the key, so none is kept."""
    for statuses, words, code, cause in _REFUSALS:
        if status in statuses or (body and re.search(words, body, re.IGNORECASE)):
            return FootnoteError(cause, code=code)
    if status in (400, 422):
        return FootnoteError(
            phrase(
                "The model endpoint refused the request (HTTP {status}). Check FOOTNOTE_MODEL.",
                status=status,
            ),
            code="model_refused",
        )
    return FootnoteError(
        phrase("The model endpoint reported a fault of its own. Try again shortly."),
        code="model_failed",
    )


def explain_error(error: Exception) -> FootnoteError:
    import openai

    if isinstance(error, FootnoteError):
        return error
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return FootnoteError(
            phrase(
                "The model did not answer in time. Check OPENAI_BASE_URL, or raise "
                "FOOTNOTE_MODEL_TIMEOUT_S."
            ),
            code="model_timeout",
        )
    if isinstance(error, openai.APIConnectionError):
        return FootnoteError(
            phrase(
                "The model endpoint could not be reached. Check OPENAI_BASE_URL and the network."
            ),
            code="model_unreachable",
        )
    failure = explain_refusal(getattr(error, "status_code", 0), str(getattr(error, "body", "")))
    if isinstance(error, openai.APIStatusError) and failure.code == "rate_limited":
        wait = error.response.headers.get("Retry-After", "")
        wait_s = max(float(wait), 0.1) if wait.isdecimal() else 1
        return RateLimitError(failure, retry_after_s=wait_s)
    return failure


def blame_parameters(error: "openai.APIError", sent: Sequence[str], *, has_tools: bool) -> set[str]:
    """Return the optional parameters to leave out after a refusal, if that can help."""
    status, body = getattr(error, "status_code", 0), str(error.body)
    if status in (400, 422) and (named := {n for n in sent if re.search(rf"\b{n}\b", body)}):
        return named
    # OpenRouter refuses tools with a 404, and llama.cpp with a 500.
    if has_tools and status in (400, 404, 422, 500) and re.search("(?i)tool|function.call", body):
        raise FootnoteError(
            phrase("This model or endpoint has no tool calling."), code="no_tool_calling"
        ) from None
    return set(sent) if explain_error(error).code == "model_refused" else set()
