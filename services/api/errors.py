"""Which failures are HTTP errors, and their shape: Footnote's own, or OpenAI's."""

from collections.abc import Sequence

from starlette.responses import JSONResponse, Response

from services.common.errors import RateLimitError
from services.common.text import well_formed
from services.operations.figures import todays_allowances
from services.records import Answer, Search
from services.runtime import Runtime

CHAT_PATH = "/chat/completions"
_OPENAI_PATHS = ("/v1/chat/", "/v1/models")
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_FOUND_NOTHING = {"nothing_found", "nothing_to_quote", "link_unread"}  # not failures


def refusal(
    path: str, status: int, code: str, text: str, headers: dict[str, str] | None = None
) -> Response:
    text, headers = well_formed(text), headers or {}
    if not path.startswith(_OPENAI_PATHS):
        return JSONResponse({"error": {"code": code, "text": text}}, status, headers)
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    if status >= 500 or code == "cap":  # or OpenAI's clients would ask, and pay, twice more
        headers = headers | {"X-Should-Retry": "false"}
    error = {"message": text, "type": kind, "param": None, "code": code}
    return JSONResponse({"error": error}, status, headers)


def not_found(path: str) -> Response:
    if path.endswith(CHAT_PATH):  # a chat client whose base URL lacks /v1, or has more
        return refusal(f"/v1{CHAT_PATH}", 404, "not_found", "The base URL must end in /v1, once.")
    return refusal(path, 404, "not_found", "Nothing is here. See /openapi.json.")


def raise_search_limit(runtime: Runtime, searches: Sequence[Search]) -> None:
    """Raise the spent budget or the database fault that prevented a search, if any."""
    for search in searches:
        if search.origin != "unavailable":
            continue
        _raise_cap(search)
        was_unpaid = any(notice.code == "unpaid" for notice in search.notices)
        if was_unpaid and (fault := runtime.db.find_fault()):
            raise fault


def raise_answer_limit(runtime: Runtime, answer: Answer) -> None:
    """Raise the spent budget or the database fault behind an answer with no text, if any."""
    if answer.answer:
        return
    _raise_cap(answer)
    if not found_nothing(answer) and (fault := runtime.db.find_fault()):
        raise fault


def found_nothing(answer: Answer) -> bool:
    """Tell whether all went well, and there was just nothing to say."""
    return bool(answer.notices) and answer.notices[-1].code in _FOUND_NOTHING


def may_refuse_to_pay(runtime: Runtime) -> bool:
    """Tell whether less than a dollar or a call is left for today, or nothing can be counted."""
    today = todays_allowances(runtime)
    is_short = any(allowance.is_spent or not allowance.has_room(1) for allowance in today)
    return is_short or runtime.db.find_fault() is not None


def _raise_cap(record: Answer | Search) -> None:
    for notice in record.notices:
        if notice.code == "cap":
            raise RateLimitError(notice, retry_after_s=record.retry_after_s or 1, code="cap")
