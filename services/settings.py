"""Settings, from the environment and then from `.env` in the working folder."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

import platformdirs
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
    ValidationInfo,
    field_validator,
    model_validator,
)

from services.common import env_file
from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text.addresses import parse_site, split_sites

_PACKAGE = Path(__file__).parent
# Holds app.py, pages/ and docs/: the checkout, or the copy inside an installed wheel.
APP_ROOT = _PACKAGE / "_ui" if (_PACKAGE / "_ui" / "app.py").exists() else _PACKAGE.parent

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


def _named_keys(value: Any) -> Any:
    return _pairs(value, cut=str.partition)


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(phrase("it must be an address that starts with http:// or https://"))
    return url.rstrip("/")


def _check_public_url(url: str) -> str:
    if re.search(r"[\s@?#{}]", url):
        raise ValueError(phrase("write only the address, like https://example.com/footnote"))
    return url


def _parse_sites(value: Any) -> tuple[str, ...]:
    hosts = list(map(parse_site, split_sites(value) if isinstance(value, str) else value))
    if not all(hosts):
        raise ValueError(phrase("write it like example.com,example.org"))
    return tuple(dict.fromkeys(hosts))


def _parse_color(color: str) -> str:
    if not re.fullmatch(r"#?([\da-f]{3}){1,2}", color, re.IGNORECASE | re.ASCII):
        raise ValueError("write it like #0f766e")
    digits = color.removeprefix("#").lower()
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def _as_line(text: str) -> str:
    joiners = "\u200c\u200d"  # Persian words and emoji need them
    return " ".join("".join(c if c.isprintable() or c in joiners else " " for c in text).split())


def _check_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError(phrase("it holds a space or a character that no key has; paste it again"))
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
Line = Annotated[str, AfterValidator(_as_line)]
Key = Annotated[str, AfterValidator(_check_key)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Sites = Annotated[tuple[str, ...], BeforeValidator(_parse_sites), Field(max_length=100)]
Rate = Annotated[tuple[int, float], BeforeValidator(_parse_rate)]
Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Path, AfterValidator(_as_typed)]
TokenPrices = Annotated[
    tuple[NonNegativeFloat, NonNegativeFloat],
    BeforeValidator(lambda value: value.split("/") if isinstance(value, str) else value),
]


class NamedEndpoint(BaseModel):
    """A further model endpoint: FOOTNOTE_ENDPOINT_<NAME>_URL, and _KEY unless it is local."""

    model_config = ConfigDict(frozen=True)

    url: Url
    key: Key = Field("", repr=False)


class Settings(BaseModel):
    """Every setting. `.env.example` explains each."""

    model_config = ConfigDict(
        frozen=True, alias_generator=env_name, validate_by_name=True, allow_inf_nan=False
    )

    openai_api_key: Key = Field("", repr=False)
    openai_base_url: Url = ""
    model: str = ""
    small_model: str = ""
    fallback_model: str = ""
    builtin_model: str = ""
    model_timeout_s: PositiveFloat = 60
    endpoints: dict[str, NamedEndpoint] = {}  # by name, in lower case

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

    name: Annotated[Line, Field(min_length=1, max_length=60)] = "Footnote"
    tagline: Annotated[Line, Field(max_length=300)] = ""
    logo: Folder | None = None
    color: Annotated[str, AfterValidator(_parse_color)] = "#0f766e"
    sites: Sites = ()
    public_url: Annotated[Url, AfterValidator(_check_public_url)] = ""

    password: str = Field("", repr=False)
    admin_password: str = Field("", repr=False)
    api_keys: Annotated[dict[str, Key], BeforeValidator(_named_keys)] = Field({}, repr=False)
    invitations: Annotated[
        dict[str, Annotated[Key, Field(min_length=16)]], BeforeValidator(_named_keys)
    ] = Field({}, repr=False)
    data_dir: Folder = platformdirs.user_data_path("footnote", appauthor=False)

    context_chars: Annotated[int, Field(ge=200)] | None = None
    file_chars: Annotated[int, Field(ge=200)] | None = None
    second_search: bool | None = None  # None: yes, unless the model runs on Ollama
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
    daily_budget: NonNegativeFloat = 20
    daily_model_calls: NonNegativeInt = 10_000
    daily_paid_searches: NonNegativeInt = 1000
    person_share: Annotated[float, Field(gt=0, le=1)] = 1
    visitor_research: bool = True
    log_questions: bool = False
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

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: Any) -> Any:
        _check_field_names(given.keys() - map(env_name, cls.model_fields))
        return given

    @field_validator("providers", "provider_rates", "search_prices")
    @classmethod
    def _check_provider_names(cls, names: Any, info: ValidationInfo) -> Any:
        known = [*PROVIDER_SETTINGS, *(["builtin"] if info.field_name == "search_prices" else [])]
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(known)}")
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
        return self.has_main_endpoint or self.endpoint_of(self.model) is not None

    @property
    def has_main_endpoint(self) -> bool:
        return bool(self.openai_api_key or self.openai_base_url)

    def endpoint_of(self, model: str) -> str | None:
        """Return the endpoint that MODEL@name picks. Some models have an @ in their own name."""
        _, at, name = model.rpartition("@")
        return name.lower() if at and name.lower() in self.endpoints else None

    def redact(self, text: str) -> str:
        """Return the text without any key or password of these settings."""
        fields = [name for name, field in Settings.model_fields.items() if not field.repr]
        values = [*(getattr(self, name) for name in fields), *self.api_keys.values()]
        values += [*self.invitations.values(), *(each.key for each in self.endpoints.values())]
        # A dummy key such as "x", for a local server, would mask parts of ordinary words.
        for secret in (value for value in values if isinstance(value, str) and len(value) > 3):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


VARIABLES = frozenset(env_name(field) for field in Settings.model_fields if field != "endpoints")
_ENDPOINT_VARIABLE = re.compile(r"FOOTNOTE_ENDPOINT_([A-Z\d][A-Z\d_]*)_(URL|KEY)")


def endpoint_variable(name: str, part: str) -> str:
    """`part` is URL or KEY. The main endpoint has no name."""
    main = {"URL": "OPENAI_BASE_URL", "KEY": "OPENAI_API_KEY"}
    return f"FOOTNOTE_ENDPOINT_{name}_{part}".upper() if name else main[part]


def is_setting(variable: str) -> bool:
    return variable in VARIABLES or bool(_ENDPOINT_VARIABLE.fullmatch(variable))


def load_settings(
    changes: Mapping[str, str] | None = None, *, keywords: Mapping[str, Any] | None = None
) -> Settings:
    """Return the settings in force, or what they would be with `changes` saved in `.env`.

    `keywords` name fields of `Settings`, and win over both `.env` and the environment.
    """
    saved = env_file.read_variables()
    for name in _PROXY_VARIABLES:  # the HTTP clients look for these in the environment only
        if saved.get(name):
            os.environ.setdefault(name, saved[name])
    environment = {name: os.environ[name] for name in os.environ if is_setting(name)}
    environment = {name: value for name, value in environment.items() if value.strip()}
    values = {**saved, **(changes or {}), **environment}
    variables = frozenset((n, v.strip()) for n, v in values.items() if is_setting(n))
    return _validate(variables, keywords) if keywords else _validate_variables(variables)


def unknown_variables() -> list[str]:
    """Return the names in `.env`, and Footnote's own in the environment, that set nothing."""
    own = (name for name in os.environ if name.startswith("FOOTNOTE_"))
    names = dict.fromkeys([*env_file.read_variables(), *own])
    return [name for name in names if not (is_setting(name) or name in _PROXY_VARIABLES)]


def _check_field_names(names: Iterable[str]) -> None:
    """If a misspelt search key were ignored, queries would go to the keyless search."""
    for name in names:
        if name not in Settings.model_fields:
            spelling = name.lower().removeprefix("footnote_")
            [nearest] = difflib.get_close_matches(spelling, Settings.model_fields, 1, 0)
            words = phrase("{name} is not a setting. Did you mean {nearest}?")
            raise UsageError(words.fill(name=name, nearest=nearest), code="settings")


@lru_cache(maxsize=4)  # the settings are loaded for each request
def _validate_variables(variables: frozenset[tuple[str, str]]) -> Settings:
    return _validate(variables, {})


def _validate(variables: Iterable[tuple[str, str]], keywords: Mapping[str, Any]) -> Settings:
    endpoints: dict[str, dict[str, str]] = {}
    given: dict[str, Any] = {env_name("endpoints"): endpoints}
    for name, value in sorted(variables):
        if not (match := _ENDPOINT_VARIABLE.fullmatch(name)):
            given[name] = value
        elif value:
            endpoints.setdefault(match[1].lower(), {})[match[2].lower()] = value
    _check_field_names(keywords)
    chosen = {env_name(name): value for name, value in keywords.items() if value is not None}
    try:
        return Settings.model_validate({n: v for n, v in (given | chosen).items() if v != ""})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else "FOOTNOTE_PROVIDERS"
        if name in chosen:
            name = name.removeprefix("FOOTNOTE_").lower()
        elif name == env_name("endpoints"):
            name = endpoint_variable(*map(str, problem["loc"][1:3]))
        cause = problem.get("ctx", {}).get("error")  # a validator's own, which may be a phrase
        reason = cause.args[0] if type(cause) is ValueError else problem["msg"]
        raise UsageError(
            phrase("{name} is not valid: {reason}.", name=name, reason=reason), code="settings"
        ) from None
