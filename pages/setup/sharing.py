"""Setup's steps to share the app: passwords, its address, invitations, and keys for programs."""

from functools import partial

import streamlit as st

from pages.setup.forms import ask_secret, box_key, save, show_disconnect
from pages.widgets import current_visitor, t
from pages.widgets.links import listening_at, shared_addresses, show_link
from services.runtime import Runtime
from services.settings import Settings, load_settings
from services.setup.passwords import LEAST_PASSWORD_CHARS
from services.setup.sharing import key_removal, new_key, password_change, sharing_command

_FORM = "passwords"


def show_sharing(runtime: Runtime) -> None:
    settings = runtime.settings
    _show_passwords(settings)
    if not (settings.password and settings.admin_password):
        st.caption(t("The next steps appear once both passwords are set."))
        return
    _show_address()
    _show_invitations(settings)
    _show_keys(settings)


def _show_address() -> None:
    if addresses := shared_addresses():
        st.markdown(t("**2.** Send colleagues the visitors' password and this address."))
        show_link("")
    else:
        st.markdown(t("**2.** Stop Footnote with Ctrl+C, and start it again with this command."))
        st.code(sharing_command(listening_at()[1]), language=None, wrap_lines=True)
    if not any(address.startswith("https:") for address in addresses):
        st.caption(
            t(
                "The connection is not encrypted. Outside a network that you trust, [put an HTTPS "
                "proxy in front](document?manual=reference/hosting.md)."
            )
        )
    st.caption(t("Behind a proxy or a tunnel, enter the public address under Assistant."))


def _show_invitations(settings: Settings) -> None:
    st.subheader(t("Invitations"), anchor=False)
    st.caption(t("Whoever opens an invitation is signed in as a visitor, with no password."))
    for name, key in settings.invitations.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(name)
            box = box_key("invitations", f"revoking_{name}")
            with st.popover(t("Revoke"), type="tertiary", icon=":material/link_off:", key=box):
                st.markdown(t("Everyone who came by this link will be signed out."))
                if st.button(t("Yes, revoke"), key=f"revoke_{name}"):
                    save("invitations", partial(key_removal, settings, name, "invitations"))
        show_link(f"?invite={key}")
    with st.form("invitations", border=False):
        name = st.text_input(t("For whom"), placeholder="board", key=box_key("invitations", "name"))
        if st.form_submit_button(t("Make an invitation")):
            save("invitations", partial(new_key, settings, "-".join(name.split()), "invitations"))


def _show_passwords(settings: Settings) -> None:
    st.markdown(
        t(
            "**1.** Set two passwords of {count} characters or more, to let other computers in.",
            count=LEAST_PASSWORD_CHARS,
        )
    )
    with st.form(_FORM, border=False):
        password = ask_secret(
            t("For visitors: chat"), box_key(_FORM, "visitors"), is_saved=bool(settings.password)
        )
        admin_password = ask_secret(
            t("For editors: every page"),
            box_key(_FORM, "editors"),
            is_saved=bool(settings.admin_password),
        )
        if st.form_submit_button(t("Save the passwords"), type="primary"):
            visitor = current_visitor()
            save(
                _FORM,
                lambda: password_change(settings, password, admin_password),
                then=lambda: visitor.remember_password(load_settings().admin_password),
            )


def _show_keys(settings: Settings) -> None:
    st.subheader(t("Keys for Dify and other programs"), anchor=False)
    for name, key in settings.api_keys.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(name)
            warning = t("The program that uses this key will no longer get answers.")
            show_disconnect(f"key_{name}", warning, partial(key_removal, settings, name))
        if name == st.session_state.get("new_key"):
            st.code(key, language=None)
            st.caption(t("Copy it now. After a refresh it is only in .env."))
    with st.form("keys", border=False):
        box = box_key("keys", "name")
        name = st.text_input(t("The program's name"), placeholder="dify", key=box).strip()
        if st.form_submit_button(t("Make a key")):
            save(
                "keys",
                partial(new_key, settings, name),
                then=lambda: st.session_state.update(new_key=name),
            )
