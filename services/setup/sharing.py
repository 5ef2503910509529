"""Sharing the app: its passwords, its address, invitations, and the keys of other programs."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

import psutil

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text.addresses import is_loopback
from services.settings import Settings, env_name
from services.setup.changes import Change
from services.setup.passwords import describe_short_password

EVERY_ADDRESS = ("0.0.0.0", "::")
KeySetting = Literal["api_keys", "invitations"]  # the settings that hold named keys


def password_change(settings: Settings, password: str, admin_password: str) -> Change:
    """A blank keeps the saved password. Refuse what would lock the editor out, or let all in."""
    password = password.strip() or settings.password
    admin_password = admin_password.strip() or settings.admin_password
    if not admin_password or password == admin_password:
        raise UsageError(phrase("Set an editor's password that differs from the visitors' one."))
    boxes = {
        phrase("The visitors' password"): password,
        phrase("The editors' password"): admin_password,
    }
    for box, typed in boxes.items():
        if problem := describe_short_password(box, typed):
            raise UsageError(problem)
    return Change({"FOOTNOTE_PASSWORD": password, "FOOTNOTE_ADMIN_PASSWORD": admin_password})


def sharing_command(port: int) -> str:
    runner = "uv run " if os.getenv("UV") else ""  # uv sets this for what it runs
    return f"{runner}footnote serve --host 0.0.0.0 --port {port}"


def shared_urls(settings: Settings, opened_at: str, host: str, port: int) -> list[str]:
    """Return the app's address for other computers, which every link starts with.

    `opened_at` is its address in the asking browser. Empty: only this computer can open it.
    """
    if settings.public_url:
        return [settings.public_url]
    parts = urlsplit(opened_at)
    if not is_loopback(parts.hostname):  # a proxy or a container hides its outside address
        return [opened_at]
    if is_loopback(host):
        return []
    hosts = _network_addresses() if host in EVERY_ADDRESS else [host]
    names = (f"[{name}]" if ":" in name else name for name in hosts)
    return [f"http://{name}:{port}{parts.path}" for name in names]


def _network_addresses() -> list[str]:
    working = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = [
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in working and entry.family == socket.AF_INET
    ]
    return [str(a) for a in addresses if not (a.is_loopback or a.is_link_local)]


def new_key(settings: Settings, name: str, field: KeySetting = "api_keys") -> Change:
    """A name that is taken is refused, since its key would stop working."""
    if not re.fullmatch(r"[\w-]{1,40}", name):
        raise UsageError(phrase("Give a name of up to 40 letters or digits, with no space."))
    if name in (keys := getattr(settings, field)):
        raise UsageError(phrase("The name {name} is taken. Choose another.", name=name))
    return _keys_change(field, {**keys, name: secrets.token_hex(24)})  # a link must not end in -


def key_removal(settings: Settings, name: str, field: KeySetting = "api_keys") -> Change:
    return _keys_change(field, {n: key for n, key in getattr(settings, field).items() if n != name})


def _keys_change(field: KeySetting, keys: Mapping[str, str]) -> Change:
    return Change({env_name(field): ",".join(f"{name}:{key}" for name, key in keys.items())})
