"""Connects and disconnects model endpoints, and gives the models their roles."""

import itertools
import re
from collections.abc import Iterable, Mapping

from services.common.errors import UsageError
from services.common.locales import phrase
from services.llm.endpoints import PRESETS, Endpoint, find_endpoint, is_local, main_model
from services.settings import Settings, endpoint_variable, env_name
from services.setup.changes import Change

MAIN = ""  # the name of the endpoint in OPENAI_BASE_URL
_NAME = re.compile(r"[a-z\d][a-z\d_]{0,29}", re.ASCII)


def connected_endpoints(settings: Settings) -> list[str]:
    return [*([MAIN] if settings.has_main_endpoint else []), *settings.endpoints]


def roles(settings: Settings) -> dict[str, str]:
    """Return the model of each role by its field of the settings, and "" where there is none."""
    return {
        "model": main_model(settings) or "",
        "small_model": settings.small_model,
        "fallback_model": settings.fallback_model,
    }


def roles_at(settings: Settings, name: str) -> dict[str, str]:
    """Return the roles whose models one endpoint serves."""
    return {
        role: model
        for role, model in roles(settings).items()
        if model and (settings.endpoint_of(model) or MAIN) == name
    }


def saved_endpoint(settings: Settings, name: str) -> Endpoint | None:
    """Return a connected endpoint with the model of its first role, or else its usual one."""
    if name not in connected_endpoints(settings):
        return None
    if served := roles_at(settings, name):
        return find_endpoint(settings, next(iter(served.values())))
    unassigned = settings.model_copy(update={"model": ""})
    return find_endpoint(unassigned, _full_name("", name))


def preset_of(base_url: str) -> str | None:
    return next((n for n, p in PRESETS.items() if _origin(p.base_url) == _origin(base_url)), None)


def new_endpoint_name(settings: Settings, typed: str, base_url: str) -> str:
    """Check the name of a further endpoint. A blank one follows the service."""
    if not (name := typed.strip().lower()):
        return _free_name(settings, base_url)
    if not _NAME.fullmatch(name):
        raise UsageError(phrase("A name has up to 30 plain letters and digits, such as backup."))
    if name in settings.endpoints:
        raise UsageError(phrase("An endpoint is already named {name}.", name=name))
    return name


def endpoint_change(
    settings: Settings, name: str, base_url: str, key: str, model: str, *, as_fallback: bool = False
) -> Change:
    """Connect an endpoint. A blank key keeps the saved one, but only for the same server."""
    base_url, key, model = base_url.strip(), key.strip(), model.strip()
    if not base_url:
        raise UsageError(phrase("Enter the endpoint's base URL."))
    if not model:
        raise UsageError(phrase("Enter the model's name."))
    url_variable, key_variable = _variables(name)
    saved, served = saved_endpoint(settings, name), roles_at(settings, name)
    variables = {} if saved and base_url == saved.base_url else {url_variable: base_url}
    is_same_server = saved is not None and _origin(saved.base_url) == _origin(base_url)
    if key or not is_same_server:
        if not key and preset_of(base_url) and not is_local(base_url):
            raise UsageError(phrase("Enter the key for this service."))
        variables[key_variable] = key

    model = _full_name(model.removesuffix(f"@{name}") if name else model, name)
    role = next(iter(served), "fallback_model" if settings.has_model else "model")
    notes = []
    if not (served or as_fallback or role == "model"):
        notes.append(phrase("{model} has no role yet. Enter that name to use it.", model=model))
    elif model != served.get(role):
        variables[env_name(role)] = model
    others = {other: served[other] for other in served if other != role}
    if is_same_server or not saved:
        return Change(variables, _distinct([model, *others.values()]), notes=tuple(notes))

    variables |= {env_name(other): "" for other in others}
    dropped = phrase("{model} is no longer used, since it was a model of the earlier service.")
    notes += [dropped.fill(model=other) for other in others.values()]
    if saved.key and not key:  # keep the old key, which the service will not show again
        kept = _free_name(settings, saved.base_url)
        variables |= dict(zip(_variables(kept), (saved.base_url, saved.key), strict=True))
        notes.append(phrase("The earlier endpoint and its key are kept as {name}.", name=kept))
    return Change(variables, (model,), notes=tuple(notes))


def disconnection(settings: Settings, name: str) -> Change:
    """Remove an endpoint with its key, and whatever names its models."""
    served = roles_at(settings, name)
    if "model" in served and len(connected_endpoints(settings)) > 1:
        raise UsageError(phrase("It serves the main model. Choose another main model first."))
    variables = dict.fromkeys([*_variables(name), *map(env_name, served)], "")
    # A price for MODEL@name would otherwise stand for a model of the main endpoint.
    prices = {m: p for m, p in settings.model_prices.items() if settings.endpoint_of(m) != name}
    if prices != settings.model_prices:
        pairs = (f"{model}:{price[0]}/{price[1]}" for model, price in prices.items())
        variables[env_name("model_prices")] = ",".join(pairs)
    return Change(variables)


def roles_change(settings: Settings, typed: Mapping[str, str]) -> Change:
    """Give roles other models. Only those are tried, so that a failing model blocks no change."""
    before = roles(settings)
    after = before | {role: model.strip() for role, model in typed.items()}
    chosen = {role: model for role, model in after.items() if model != before[role]}
    if not after["model"]:
        raise UsageError(phrase("Choose a main model."))
    if after["fallback_model"] == after["model"]:
        raise UsageError(phrase("The fallback must be another model than the main one."))
    variables = {env_name(role): model for role, model in chosen.items()}
    return Change(variables, _distinct((chosen or after).values()))


def _distinct(models: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, models)))


def _full_name(model: str, name: str) -> str:
    return f"{model}@{name}" if name else model


def _variables(name: str) -> tuple[str, str]:
    return endpoint_variable(name, "URL"), endpoint_variable(name, "KEY")


def _free_name(settings: Settings, base_url: str) -> str:
    stem = (preset_of(base_url) or "other").split()[0].lower()
    names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in settings.endpoints)


def _origin(url: str) -> list[str]:
    """Return the scheme and the host with its port, of any text at all."""
    return url.strip().lower().split("/")[:3]
