"""Finds the spent budget or the unusable database behind an empty reply, to make it an error."""

from collections.abc import Sequence

from services.errors import RateLimitError
from services.records import Answer, Search
from services.runtime import Runtime
from services.spending.budget import CapError, allowances
from services.spending.ledger import day
from services.text import split_sentences

_EMPTY_HANDED = {"nothing_found", "nothing_to_quote", "link_unread"}  # results, and no faults


def raise_search_limit(runtime: Runtime, searches: Sequence[Search]) -> None:
    """Raise what kept a search from being paid for. Its record holds only the error's words."""
    failed = [search for search in searches if search.origin == "unavailable"]
    if not failed:
        return
    told = " ".join(notice.text for search in failed for notice in search.notices)
    caps = [CapError(limit, names_setting=True) for limit in allowances([], runtime.settings)]
    for error in (runtime.db.find_fault(), *caps):
        if error and split_sentences(error.text)[0].strip() in told:
            raise error


def raise_answer_limit(runtime: Runtime, answer: Answer) -> None:
    """Raise what kept an answer from being paid for, if it has no text at all."""
    if answer.answer:
        return
    notices = {notice.code: notice for notice in answer.notices}
    if "cap" in notices:
        error = RateLimitError(notices["cap"], retry_after_s=answer.retry_after_s or 1)
        error.code = "cap"
        raise error
    raise_search_limit(runtime, answer.searches)
    if not is_empty_handed(answer) and (fault := runtime.db.find_fault()):
        raise fault


def is_empty_handed(answer: Answer) -> bool:
    """Tell whether all went well, and there was just nothing to say."""
    return bool(answer.notices) and answer.notices[-1].code in _EMPTY_HANDED


def may_refuse_to_pay(runtime: Runtime) -> bool:
    """Tell whether less than a dollar or a call is left for today, or nothing can be counted."""
    today = allowances(runtime.ledger.entries(day()), runtime.settings)
    is_short = any(allowance.limit - allowance.used < 1 for allowance in today)
    return is_short or runtime.db.find_fault() is not None
