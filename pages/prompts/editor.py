"""The part of the Prompts page that edits a draft, and stores it each time a box is left."""

from html import escape

import streamlit as st

from pages.widgets import current_visitor, reporting_errors, show_message, t
from pages.widgets.unsaved import kept, reset_fields
from services.prompts import Prompt
from services.prompts.editing import changed_words, draft_base
from services.prompts.store import Draft
from services.runtime.current import current_runtime

_MARKUP = {"kept": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


class DraftEditor:
    """One editor's draft of one prompt. Their other tabs share it."""

    def __init__(self, live: Prompt) -> None:
        self._live, self._name, self._store = live, live.name, current_runtime().prompts
        self._editor, self._key = current_visitor().id, f"draft:{live.name}:"
        self._stored = self._store.saved_draft(self._editor, live.name)
        stored = self._stored or Draft(base=live.version, text=live.text)
        self.base, text = draft_base(stored.text, self._store.get(live.name, stored.base), live)
        note = stored.note if self.base.version == stored.base else ""
        self._saved = Draft(base=self.base.version, text=text, note=note)
        if self._stored and self._stored != self._saved:  # it was published, or never edited
            with reporting_errors():
                self._store.save_draft(self._editor, live.name, self._saved)
                self._stored = self._saved
        self._text_field = kept(f"{self._key}text", text)
        self._note_field = kept(f"{self._key}note", note)
        if self.typed == self._saved:
            st.session_state[f"{self._key}seen"] = self._stored

    @property
    def typed(self) -> Draft:
        text, note = (st.session_state[self._key + field] for field in ("text", "note"))
        return Draft(base=self.base.version, text=text, note=note)

    def show_text(self) -> None:
        st.text_area(t("Draft"), height=260, on_change=self._save_typed, **self._text_field)

    def show_note(self) -> None:
        st.text_input(t("What changed"), on_change=self._save_typed, **self._note_field)

    def show_status(self) -> None:
        """Say whether the draft is saved, and what stands in the way of publishing it."""
        if self._stored != st.session_state.get(f"{self._key}seen"):
            words = t("Not saved: you changed this draft in another tab too. There it reads:")
            show_message(words, "warning")
            show_diff(self.typed.text, self._saved.text)
            with st.container(horizontal=True):
                st.button(t("Keep this tab's draft"), on_click=lambda: self._save(self.typed))
                st.button(t("Take the other tab's"), on_click=self._save, args=(self._saved,))
        elif self.base.version != self._live.version:
            words = t(
                "Version {version} was published after you began this draft. It changed this:",
                version=self._live.version,
            )
            show_message(words, "warning")
            show_diff(self.base.text, self._live.text)
            st.button(
                t("I have seen it: keep my draft"),
                on_click=lambda: self._save(self.typed.replace(base=self._live.version)),
            )
        elif self.typed == self._saved and self._saved.text != self._live.text:
            st.caption(t("Saved when you last left the box, and not published yet. It changes:"))
            show_diff(self._live.text, self._saved.text)

    def show_discard(self) -> None:
        state, blank = st.session_state, Draft(base=self._live.version, text=self._live.text)

        def discard() -> None:
            if self.typed != blank:  # a second click must not empty what Undo brings back
                state[f"{self._key}discarded"] = self.typed
            self._save(blank)

        discarded = state.get(f"{self._key}discarded")
        if discarded and self.typed == blank:
            st.button(t("Undo the discard"), on_click=self._save, args=(discarded,))
        else:
            state.pop(f"{self._key}discarded", None)
            st.button(t("Discard draft"), on_click=discard)

    def _save_typed(self) -> None:
        with reporting_errors():
            stored = self._store.saved_draft(self._editor, self._name)
            if stored == st.session_state.get(f"{self._key}seen"):
                self._save(self.typed)

    def _save(self, draft: Draft) -> None:
        with reporting_errors():
            self._store.save_draft(self._editor, self._name, draft)
            st.session_state[f"{self._key}seen"] = draft
            reset_fields(self._key)


def show_diff(old: str, new: str) -> None:
    parts = [_MARKUP[change].format(escape(text)) for change, text in changed_words(old, new)]
    st.html(f'<div class="passage diff">{"".join(parts)}</div>')
