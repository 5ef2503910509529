"""What differs between OpenAI-compatible endpoints: addresses, switches and prices."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from services.settings import Settings


@dataclass(frozen=True)
class Preset:
    base_url: str
    model: str
    thinking_off: dict[str, Any]


_NO_EFFORT = {"reasoning_effort": "none"}
PRESETS = {
    "OpenAI": Preset("https://api.openai.com/v1", "gpt-6-luna", _NO_EFFORT),
    "DeepSeek": Preset(
        "https://api.deepseek.com/v1", "deepseek-flash", {"thinking": {"type": "disabled"}}
    ),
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


def find_endpoint(settings: Settings) -> Preset:
    """Return the endpoint that the settings mean, with its base URL in working form."""
    url = settings.openai_base_url.removesuffix("/chat/completions") or PRESETS["OpenAI"].base_url
    if not urlsplit(url).path:
        url += "/v1"
    for preset in PRESETS.values():
        if urlsplit(preset.base_url).netloc == urlsplit(url).netloc:
            return Preset(url, settings.model or preset.model, preset.thinking_off)
    local_switch = {"chat_template_kwargs": {"enable_thinking": False}} if is_local(url) else {}
    return Preset(url, settings.model or PRESETS["OpenAI"].model, _NO_EFFORT | local_switch)


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def price_call(
    settings: Settings, model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    """Return a call's cost in dollars, from the user's prices or the published ones."""
    if prices := settings.model_prices.get(model):
        return (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6
    base_url = find_endpoint(settings).base_url
    if is_local(base_url):
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens
    )
    try:
        return float(calc_price(usage, model, provider_api_url=base_url).total_price)
    except (LookupError, ValueError):
        return None
