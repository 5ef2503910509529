"""Mends a refused request: with other optional parameters, or after a moment's wait."""

import json
import re
from typing import Any

from services.common.errors import FootnoteError
from services.common.state import State
from services.llm.connecting import TOKEN_CAPS
from services.llm.endpoints import Endpoint
from services.llm.refusals import fault

_REMEMBERED_S = 86400
_LEAST_TOKENS = 500
_RETRY_WAIT_S, _LONGEST_RETRY_WAIT_S = 0.5, 3
_PASSING = ("rate_limited", "model_failed", "model_unreachable")
_UNCLEAR = ("model_refused", "model_name", "model_url", "model_failed")
_OUT_OF_RANGE = re.compile(r"(?i)too large|less than|at most|maximum value|range|<=|范围")


class Resender:
    """Changes `sent` in place. What worked is remembered, but only if the refusal left no doubt."""

    def __init__(self, endpoint: Endpoint, sent: dict[str, Any], state: State) -> None:
        self._endpoint, self._sent, self._state = endpoint, sent, state
        self._first, self._named, self._suspect = dict(sent), list[str](), ""

    def prepare(self, error: Any, failure: FootnoteError, has_tools: bool) -> float:
        """Return how long to wait before sending again, or raise if that would mend nothing."""
        said, is_bad_request = str(error.body), getattr(error, "status_code", 0) in (400, 422)
        if failure.code in _UNCLEAR and is_bad_request and self._drop_named(said):
            return 0
        # OpenRouter refuses tools with a 404, and llama.cpp with a 500.
        if failure.code in _UNCLEAR and has_tools and re.search("(?i)tool|function.call", said):
            raise fault("no_tool_calling", self._endpoint)
        if failure.code == "model_refused" and is_bad_request and self._drop_next():
            return 0
        wait_s = getattr(failure, "retry_after_s", _RETRY_WAIT_S)
        if failure.code not in _PASSING or wait_s > _LONGEST_RETRY_WAIT_S:
            raise failure
        return wait_s

    def remember(self) -> None:
        """Note that the request went through. One vague refusal may have had another cause."""
        key, learnt = f"parameters:{self._endpoint.id}", self._named
        if self._suspect and self._state.count(f"{key}:{self._suspect}", 1, _REMEMBERED_S) > 1:
            # Twice for reasoning_effort, since giving it up once only lowers it to "low".
            learnt += [self._suspect] * (2 if self._suspect == "reasoning_effort" else 1)
        for name in learnt:
            _give_up(name, self._first)
        if learnt:
            self._state.put(key, json.dumps(self._first), _REMEMBERED_S)

    def _drop_named(self, refusal: str) -> bool:
        """Change the parameters that a refusal names. Tell whether there were any."""
        sent = self._sent
        named = [name for name in sent if re.search(rf"\b{name}\b", refusal)]
        for name in named:
            if name in TOKEN_CAPS and _OUT_OF_RANGE.search(refusal) and sent[name] > _LEAST_TOKENS:
                sent[name] //= 2
            else:
                self._named.append(name)
                _give_up(name, sent)
        return bool(named)

    def _drop_next(self) -> bool:
        """Leave out one more parameter, but never the token cap. Tell whether one was left."""
        self._suspect = next((name for name in self._sent if name not in TOKEN_CAPS), "")
        if self._suspect == "thinking":
            _give_up("thinking", self._sent)
        self._sent.pop(self._suspect, None)
        return bool(self._suspect)


def _give_up(name: str, sent: dict[str, Any]) -> None:
    """Take the next best to a parameter, or else leave it out."""
    if name == "reasoning_effort" and sent.get(name) == "none":
        sent[name] = "low"
    elif (value := sent.pop(name, None)) and name == "max_tokens":
        sent["max_completion_tokens"] = value
    elif value and name == "thinking":  # a model that must think can still think little
        sent.setdefault("reasoning_effort", "low")
