"""What differs between OpenAI-compatible endpoints: addresses, switches and prices."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from services.common.text.addresses import is_loopback
from services.settings import Settings


@dataclass(frozen=True)
class Preset:
    base_url: str
    model: str
    thinking_off: dict[str, Any]


@dataclass(frozen=True)
class Endpoint(Preset):
    """A model and where it is served. `model` is the name that the endpoint knows it by."""

    name: str  # empty for the main endpoint
    key: str = field(repr=False)

    @property
    def full_name(self) -> str:
        return f"{self.model}@{self.name}" if self.name else self.model

    @property
    def account(self) -> str:
        """Names the address and key without showing them, so that a new key starts afresh."""
        return f"model-{hashlib.sha256(repr((self.base_url, self.key)).encode()).hexdigest()[:12]}"

    @property
    def id(self) -> str:
        return f"{self.account}:{self.model}"

    @property
    def is_ollama(self) -> bool:
        return urlsplit(self.base_url).port == urlsplit(PRESETS["Ollama"].base_url).port


_OLLAMA_WINDOW_TOKENS = 4096
_THINKING_DISABLED = {"thinking": {"type": "disabled"}}
_NO_EFFORT = {"reasoning_effort": "none"}
_LOW_EFFORT = {"reasoning_effort": "low"}
# These have no switch for thinking, and think their hardest unless told otherwise.
_ALWAYS_THINKS = re.compile(r"(?i)kimi-k[3-9]|glm-(?:5\.[3-9]|[6-9])")
UNKNOWN_PRICES_USD = (3, 15)  # what the budget counts for a million tokens, in and out
PRESETS = {
    "OpenAI": Preset("https://api.openai.com/v1", "gpt-6-luna", _NO_EFFORT),
    "DeepSeek": Preset("https://api.deepseek.com/v1", "deepseek-flash", _THINKING_DISABLED),
    "Kimi": Preset("https://api.moonshot.ai/v1", "kimi-k3", _THINKING_DISABLED),
    "Kimi (China)": Preset("https://api.moonshot.cn/v1", "kimi-k3", _THINKING_DISABLED),
    "Zhipu": Preset("https://open.bigmodel.cn/api/paas/v4", "glm-4.7", _THINKING_DISABLED),
    "Qwen": Preset(
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "qwen-plus",
        {"enable_thinking": False},
    ),
    "Qwen (China)": Preset(
        "https://dashscope.aliyuncs.com/compatible-mode/v1", "qwen-plus", {"enable_thinking": False}
    ),
    "Ollama": Preset("http://localhost:11434/v1", "qwen3:8b", _NO_EFFORT),
}


def find_endpoint(settings: Settings, model: str = "") -> Endpoint:
    """Return where a model (by default the main one) is served, with the URL in working form."""
    model = model or settings.model
    url, key = settings.openai_base_url, settings.openai_api_key
    if name := settings.endpoint_of(model) or "":
        model = model.rpartition("@")[0]
        url, key = settings.endpoints[name].url, settings.endpoints[name].key
    url = url.removesuffix("/chat/completions") or PRESETS["OpenAI"].base_url
    if not urlsplit(url).path:
        url += "/v1"
    preset = {urlsplit(p.base_url).netloc: p for p in PRESETS.values()}.get(urlsplit(url).netloc)
    model = model or (preset or PRESETS["OpenAI"]).model
    return Endpoint(url, model, _thinking_off(model, url, preset), name, key)


def _thinking_off(model: str, url: str, preset: Preset | None) -> dict[str, Any]:
    if _ALWAYS_THINKS.search(model):
        return _LOW_EFFORT
    if preset:
        return preset.thinking_off
    switches: dict[str, Any] = _NO_EFFORT
    if re.match("(?i)kimi|glm|deepseek", model):  # behind a gateway, or at another of its hosts
        switches = switches | _THINKING_DISABLED
    if is_local(url):
        switches = switches | {"chat_template_kwargs": {"enable_thinking": False}}
    return switches


def main_model(settings: Settings) -> str | None:
    return find_endpoint(settings).full_name if settings.has_model else None


def window_tokens(settings: Settings, model: str) -> int | None:
    """Return the window of an endpoint that drops the overflow in silence.

    Whoever has widened Ollama's window says so by setting the size of the context.
    """
    is_narrow = find_endpoint(settings, model).is_ollama and not settings.context_chars
    return _OLLAMA_WINDOW_TOKENS if is_narrow else None


def is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def price_call(
    settings: Settings,
    model: str,
    input_tokens: int,
    output_tokens: int,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """Return a call's cost in dollars, from the user's prices or the published ones."""
    endpoint = find_endpoint(settings, model)
    if prices := settings.model_prices.get(model) or settings.model_prices.get(endpoint.full_name):
        return (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6
    if endpoint.is_ollama:
        return 0.0
    if is_local(endpoint.base_url):  # perhaps a gateway to a paid model
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached_tokens,
        cache_write_tokens=cache_write_tokens,
    )
    try:
        return float(
            calc_price(usage, endpoint.model, provider_api_url=endpoint.base_url).total_price
        )
    except (LookupError, ValueError):
        return None


def budget_price(settings: Settings, model: str, input_tokens: int, output_tokens: int) -> float:
    """Return what the budget counts for a call: its cost, or else a price on the high side."""
    if (cost_usd := price_call(settings, model, input_tokens, output_tokens)) is not None:
        return cost_usd
    return assumed_price(input_tokens, output_tokens)


def assumed_price(input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * UNKNOWN_PRICES_USD[0] + output_tokens * UNKNOWN_PRICES_USD[1]) / 1e6
