"""A model that searches by itself, through the Responses API of OpenAI or Perplexity."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any

from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.threads.pools import relay
from services.common.threads.stopping import Stop
from services.llm.connecting import Chunks, connect
from services.llm.endpoints import Endpoint, budget_price, find_endpoint, is_local, price_call
from services.llm.refusals import explain_error
from services.llm.tokens import REPLY_TOKENS, request_tokens
from services.records import ModelCall
from services.settings import Settings
from services.spending.budget import Wallet

Json = dict[str, Any]
PROVIDER = "builtin"  # the name of its searches, in a record and in FOOTNOTE_SEARCH_PRICES
_MAX_SEARCHES = 5
_RESULT_TOKENS = 16_000  # set aside for the search results, which are billed as input
_PERPLEXITY_SITES, _PERPLEXITY_FEE_USD = 20, 0.005
_LONGEST_S = 300


def search_fee(settings: Settings, model: str) -> float | None:
    """Return the dollars that one search costs: the user's own price, or else the list price."""
    from genai_prices import Usage, calc_price

    endpoint = find_endpoint(settings, model)
    if PROVIDER in settings.search_prices:
        return settings.search_prices[PROVIDER]
    if _is_perplexity(endpoint):
        return _PERPLEXITY_FEE_USD
    if not is_local(endpoint.base_url):
        with suppress(LookupError, ValueError):
            one = Usage(web_searches=1)
            price = calc_price(one, endpoint.model, provider_api_url=endpoint.base_url)
            return float(price.total_price) or None
    return None


def _is_perplexity(endpoint: Endpoint) -> bool:
    return "perplexity" in f"{endpoint.name} {endpoint.base_url}"


class SearchingCall:
    """One request: paid for, sent and read. Its record goes into `calls`."""

    def __init__(
        self, call: ModelCall, sites: Sequence[str], calls: list[ModelCall], wallet: Wallet
    ) -> None:
        self._call, self._calls, self._wallet = call, calls, wallet
        self._settings = wallet.settings
        self._endpoint = find_endpoint(self._settings, call.model)
        is_too_many = _is_perplexity(self._endpoint) and len(sites) > _PERPLEXITY_SITES
        self.sites = () if is_too_many else sites  # those that the endpoint has taken
        self.queries: list[str] = []  # one for each search that is charged
        self.fee_usd = search_fee(self._settings, call.model)  # for each
        self.is_whole = self._is_accepted = False

    def events(self, stop: Stop) -> Generator[Json, None, None]:
        """Yield the stream's events. Raises FootnoteError with the cause of a failure."""
        settings, call = self._settings, self._call
        tokens = request_tokens(call) + _RESULT_TOKENS, REPLY_TOKENS
        most_usd = budget_price(settings, call.model, *tokens)
        searching = self._wallet.pay("search", PROVIDER, self.fee_usd, stop)
        try:
            writing = self._wallet.pay("model", call.model, most_usd, stop)
        except FootnoteError:
            searching.cancel()
            raise
        self._calls.append(call)
        try:
            with Stop(stop, _LONGEST_S) as connection:
                for event in relay([lambda: self._send(connection)], connection):
                    self._note(event)
                    yield event
        except FootnoteError as error:
            if not self._is_accepted and error.code != "model_timeout":  # a refusal is free
                writing.cancel()
                self._update(input_tokens=0, output_tokens=0, cost_usd=0.0)
            raise
        finally:
            ended = self._calls[-1]
            if ended.cost_usd is None:
                tokens = ended.input_tokens or tokens[0], ended.output_tokens or tokens[1]
                writing.estimate(budget_price(settings, call.model, *tokens))
            elif not writing.is_cancelled:
                writing.settle(ended.cost_usd)
            searching.cancel()
            for _ in self.queries:
                self._wallet.note("search", PROVIDER, self.fee_usd)

    def _send(self, connection: Stop) -> Iterator[Json]:
        import openai

        try:
            try:
                stream = self._open()
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if not (self.sites and any(w in str(error.body) for w in ("filter", "domain"))):
                    raise
                self.sites = ()  # some models take no filter
                stream = self._open()
            self._is_accepted = True
            connection.on_set(stream.close)
            for event in Chunks(stream):
                connection.check()
                if error_body := (event.get("response") or {}).get("error"):
                    raise openai.APIError("", stream.response.request, body=error_body)
                if event.get("type") == "error":
                    raise openai.APIError("", stream.response.request, body=json.dumps(event))
                yield event
        except Exception as error:  # the client, its HTTP library and json each raise their own
            failure = explain_error(error, self._endpoint, self._settings)
            if failure.code == "model_url":
                words = phrase(
                    "The endpoint of {model} has no Responses API. Check FOOTNOTE_BUILTIN_MODEL."
                )
                failure = FootnoteError(words.fill(model=self._call.model), code="model_name")
            raise failure from None

    def _open(self) -> Any:
        system, *turns = self._call.messages
        tool: Json = {"type": "web_search"}
        if _is_perplexity(self._endpoint):
            name, options = "search_domain_filter", {"max_steps": _MAX_SEARCHES}
        else:
            name, options = "allowed_domains", {"max_tool_calls": _MAX_SEARCHES, "store": False}
            tool["user_location"] = {"type": "approximate"}  # or it assumes the United States
        if self.sites:
            tool["filters"] = {name: list(self.sites)}
        messages = [{"type": "message", **turn} for turn in turns]
        return connect(self._endpoint, self._settings.model_timeout_s).responses.create(
            model=self._endpoint.model,
            instructions=system["content"],
            max_output_tokens=REPLY_TOKENS,
            stream=True,
            extra_body={"input": messages, "tools": [tool], **options},
        )

    def _note(self, event: Json) -> None:
        if event.get("type") == "response.output_text.delta" and not self._calls[-1].has_replied:
            self._update(has_replied=True)
        if event.get("type") == "response.output_item.done":
            self.queries += _queries([event["item"]])
        if event.get("type") not in ("response.completed", "response.incomplete"):
            return
        response = event["response"]
        self.is_whole = response.get("status") == "completed"
        self.queries = _queries(response.get("output") or []) or self.queries
        if not (usage := response.get("usage")):
            return
        tokens = usage["input_tokens"], usage["output_tokens"]
        details = usage.get("input_tokens_details") or {}
        cached = (details.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens"))
        cost_usd = price_call(self._settings, self._call.model, *tokens, *cached)
        if (cost := usage.get("cost") or {}).get("total_cost") is not None:  # Perplexity's own bill
            fees = (cost.get("tool_calls_cost") or 0) if self.queries else 0
            cost_usd, self.fee_usd = cost["total_cost"] - fees, fees / max(1, len(self.queries))
        self._update(input_tokens=tokens[0], output_tokens=tokens[1], cost_usd=cost_usd)

    def _update(self, **changes: Any) -> None:
        self._calls[-1] = self._calls[-1].replace(**changes)


def _queries(items: Sequence[Json]) -> list[str]:
    """Return the words of each search among these output items. Opening a page is free."""
    searches = [
        action
        for item in items
        if item.get("type") in ("web_search_call", "search_results")
        and (action := item.get("action") or item).get("type") not in ("open_page", "find_in_page")
    ]
    return [" · ".join(each.get("queries") or [each.get("query") or ""]) for each in searches]
