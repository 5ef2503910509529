"""Settings, from the environment and then from `.env` in the working folder."""

import io
import os
import re
import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

import dotenv
import platformdirs
from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from services.errors import UsageError
from services.locales import phrase
from services.text import decode

_PACKAGE = Path(__file__).parent
# Holds app.py, pages/ and docs/: the checkout, or the copy inside an installed wheel.
APP_ROOT = _PACKAGE / "_ui" if (_PACKAGE / "_ui" / "app.py").exists() else _PACKAGE.parent
ENV_FILE = Path(".env")

# Each provider and the setting that connects it, in the default failover order.
PROVIDER_SETTINGS = {
    "tavily": "tavily_api_key",
    "serpapi": "serpapi_api_key",
    "bocha": "bocha_api_key",
    "brave": "brave_api_key",
    "searxng": "searxng_base_url",
    "folder": "folder",
    "ddgs": None,
}
_UNPREFIXED = ("openai", "tavily", "serpapi", "bocha", "brave", "searxng", "dify", "redis")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_saving = threading.RLock()


def env_name(field: str) -> str:
    """Return the variable that sets a field of `Settings`."""
    return field.upper() if field.startswith(_UNPREFIXED) else f"FOOTNOTE_{field.upper()}"


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [part.strip() for part in re.split("[,，]", value) if part.strip()]


def _names(value: Any) -> Any:
    return _split(value.lower()) if isinstance(value, str) else value


def _pairs(value: Any, *, cut: Any = str.rpartition) -> Any:
    if not isinstance(value, str):
        return value
    parts = [cut(part, ":") for part in _split(value)]
    pairs = {name.strip(): rest.strip() for name, _, rest in parts}
    if not all(pairs) or not all(pairs.values()) or len(pairs) < len(parts):
        raise ValueError("write it as name:value,name:value, with each name once")
    return pairs


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be an address that starts with http:// or https://")
    return url.rstrip("/")


def _check_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError("it holds a space or a character that no key has; paste it again")
    return key


def _parse_rate(text: str) -> tuple[int, float]:
    windows_s = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
    if not (match := re.fullmatch(rf"([1-9]\d*) */ *({'|'.join(windows_s)})", text.lower())):
        raise ValueError("write it like tavily:100/minute,brave:1/second")
    return int(match[1]), windows_s[match[2]]


def _as_typed(path: Path) -> Path:
    r"""Undo what double quotes do to a Windows path: "D:\new" holds no line break."""
    escapes = dict(zip(b"\a\b\f\n\r\t\v", (rf"\{letter}" for letter in "abfnrtv"), strict=True))
    return Path(str(path).translate(escapes)).expanduser()


Url = Annotated[str, AfterValidator(_check_url)]
Key = Annotated[str, AfterValidator(_check_key)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Rate = Annotated[tuple[int, float], BeforeValidator(_parse_rate)]
Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Path, AfterValidator(_as_typed)]
TokenPrices = Annotated[
    tuple[NonNegativeFloat, NonNegativeFloat],
    BeforeValidator(lambda value: value.split("/") if isinstance(value, str) else value),
]


class Settings(BaseModel):
    """Every setting. `.env.example` explains each."""

    model_config = ConfigDict(
        frozen=True, alias_generator=env_name, validate_by_name=True, allow_inf_nan=False
    )

    openai_api_key: Key = Field("", repr=False)
    openai_base_url: Url = ""
    model: str = ""
    small_model: str = ""
    model_timeout_s: PositiveFloat = 60

    providers: Names = ()
    tavily_api_key: Key = Field("", repr=False)
    serpapi_api_key: Key = Field("", repr=False)
    bocha_api_key: Key = Field("", repr=False)
    brave_api_key: Key = Field("", repr=False)
    tavily_base_url: Url = "https://api.tavily.com"
    serpapi_base_url: Url = "https://serpapi.com"
    bocha_base_url: Url = "https://api.bochaai.com"
    brave_base_url: Url = "https://api.search.brave.com"
    searxng_base_url: Url = ""
    folder: Folder | None = None

    password: str = Field("", repr=False)
    admin_password: str = Field("", repr=False)
    api_keys: Annotated[
        dict[str, Key], BeforeValidator(lambda value: _pairs(value, cut=str.partition))
    ] = Field({}, repr=False)
    data_dir: Folder = platformdirs.user_data_path("footnote", appauthor=False)

    context_chars: Annotated[int, Field(ge=200)] = 6000
    allow_hosts: Names = ()
    rerank_model: str = ""
    browser: str = ""
    sql_database: Folder | None = None

    attempt_timeout_s: PositiveFloat = 5
    search_timeout_s: PositiveFloat = 8
    retries: NonNegativeInt = 2
    retry_wait_s: NonNegativeFloat = 0.5
    slow_after_s: PositiveFloat = 3
    breaker_failures: PositiveInt = 10
    breaker_wait_s: PositiveFloat = 60
    fresh_ttl: NonNegativeFloat = 90
    stable_ttl: NonNegativeFloat = 1800
    stale_ttl: NonNegativeFloat = 7 * 86400
    cache_mb: PositiveInt = 200
    user_questions_per_minute: PositiveInt = 10
    key_requests_per_second: PositiveInt = 10
    daily_paid_searches: NonNegativeInt = 1000
    provider_rates: Annotated[dict[str, Rate], BeforeValidator(_pairs)] = {}
    queue_size: PositiveInt = 200
    quota_reserve: NonNegativeInt = 5

    alert_p50_s: PositiveFloat = 1.5
    alert_p99_s: PositiveFloat = 4
    alert_success: Share = 0.98
    alert_cache_hits: Share = 0.2
    alert_fallbacks: PositiveInt = 5
    alert_quota_days: PositiveFloat = 2
    alert_webhook: Url = Field("", repr=False)

    model_prices: Annotated[dict[str, TokenPrices], BeforeValidator(_pairs)] = {}
    search_prices: Annotated[dict[str, NonNegativeFloat], BeforeValidator(_pairs)] = {}
    currency: Annotated[Literal["USD", "CNY"], BeforeValidator(str.upper)] = "USD"
    yuan_per_dollar: PositiveFloat = 7.1

    dify_base_url: Url = ""
    dify_api_key: Key = Field("", repr=False)
    redis_url: str = Field("", repr=False)

    @field_validator("providers", "provider_rates", "search_prices")
    @classmethod
    def _check_provider_names(cls, names: Any) -> Any:
        if unknown := [name for name in names if name not in PROVIDER_SETTINGS]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(PROVIDER_SETTINGS)}")
        return names

    @model_validator(mode="after")
    def _check_providers_are_connected(self) -> Self:
        for name in self.providers:
            field = PROVIDER_SETTINGS[name]
            if field and name != "folder" and not getattr(self, field):
                raise ValueError(f"it lists {name}, but {env_name(field)} is not set")
        return self

    @property
    def connected_providers(self) -> tuple[str, ...]:
        return tuple(n for n, field in PROVIDER_SETTINGS.items() if field and getattr(self, field))

    @property
    def provider_chain(self) -> tuple[str, ...]:
        """The failover order. The keyless search is in it only by default, or when listed."""
        return (
            tuple(dict.fromkeys(self.providers)) or self.connected_providers or ("ddgs", "folder")
        )

    @property
    def has_model(self) -> bool:
        return bool(self.openai_api_key or self.openai_base_url)

    def redact(self, text: str) -> str:
        """Return the text without any key or password of these settings."""
        fields = [name for name, field in Settings.model_fields.items() if not field.repr]
        values = [*(getattr(self, name) for name in fields), *self.api_keys.values()]
        # A dummy such as "x" for a local server is no secret, and would blot out ordinary words.
        for secret in (value for value in values if isinstance(value, str) and len(value) > 3):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


_VARIABLES = frozenset(map(env_name, Settings.model_fields))


def load_settings(changes: Mapping[str, str] | None = None) -> Settings:
    """Return the settings in force, or what they would be with these variables saved in `.env`."""
    saved = _parse_env(_read_env_file())
    for name in _PROXY_VARIABLES:  # the HTTP clients look for these in the environment only
        if saved.get(name):
            os.environ.setdefault(name, saved[name])
    environment = {name: value for name in _VARIABLES if (value := os.getenv(name, "").strip())}
    values = {**saved, **(changes or {}), **environment}
    return _validate(frozenset((n, v.strip()) for n, v in values.items() if n in _VARIABLES))


def save_settings(changes: Mapping[str, str]) -> None:
    """Write variables to `.env`, unless that would break the settings. "" clears one."""
    with _saving:
        in_force = {name: os.getenv(name, "").strip() for name in changes}
        if fixed := [n for n, value in in_force.items() if value and value != changes[n].strip()]:
            raise UsageError(
                phrase(
                    "{name} is set in the environment, which wins over .env. Change it there.",
                    name=fixed[0],
                )
            )
        load_settings(changes)
        try:
            content = _read_env_file()
            ENV_FILE.touch(mode=0o600)
            if (utf8 := decode(content).encode("utf-8")) != content:
                ENV_FILE.write_bytes(utf8)
            for name, value in changes.items():
                dotenv.set_key(ENV_FILE, name, value.strip(), encoding="utf-8")
        except OSError as error:
            raise UsageError(
                phrase(
                    "Could not write .env in the working folder: {strerror}.",
                    strerror=error.strerror,
                )
            ) from error


def _read_env_file() -> bytes:
    # Half a change could pair a new address with the old key, and Windows replaces no open file.
    with _saving:
        return ENV_FILE.read_bytes() if ENV_FILE.is_file() else b""


@lru_cache(maxsize=1)
def _parse_env(content: bytes) -> dict[str, str]:
    lines = list(parse_stream(io.StringIO(decode(content), newline=None)))
    if broken := [line.original.line for line in lines if line.error]:  # it could be a password
        raise UsageError(
            phrase(
                "Line {line} of .env cannot be read. Write NAME=value, and close any quote.",
                line=broken[0],
            ),
            code="settings",
        )
    return {line.key.upper(): line.value or "" for line in lines if line.key}


@lru_cache(maxsize=4)
def _validate(values: frozenset[tuple[str, str]]) -> Settings:
    try:
        return Settings.model_validate({name: value for name, value in values if value})
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "FOOTNOTE_PROVIDERS"
        reason = problem["msg"].removeprefix("Value error, ")
        raise UsageError(
            phrase("{name} is not valid: {reason}.", name=name, reason=reason), code="settings"
        ) from None
