"""Tavily Extract: the text of pages that Footnote could not fetch itself."""

from contextlib import suppress

from services.common.errors import FootnoteError
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Stop
from services.records import total
from services.retrieval.guard import Guard
from services.retrieval.providers import Reply, load
from services.retrieval.results import page_key, printable
from services.spending.budget import fees_of


def extract_pages(
    guard: Guard, urls: list[str], stop: Stop, fees: list[float | None]
) -> dict[str, str]:
    """Return the text of those pages that come by the stop's deadline, and add to `fees`."""
    if not urls or guard.breaker.look()[0] == "open" or guard.is_nearly_spent():
        return {}

    def send() -> Reply:
        return load("tavily").extract(urls, guard.wallet.settings, stop.left_s)

    reply = Reply()
    fees.append(None)  # if the answer ends first, the fee is unknown
    with suppress(FootnoteError):
        guard.book(max_wait_s=0)
        if stop.wait_for([call := TASKS.submit(guard.pay, send, stop)]):
            reply = call.result()
    fees.append(total(fees_of(guard.payments)))
    fees.remove(None)
    pages = {page_key(printable(hit.url)): printable(hit.content) for hit in reply.hits}
    return {url: text for url in urls if (text := pages.get(page_key(url)))}
