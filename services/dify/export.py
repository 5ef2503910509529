"""Fills the templates in flows/ with the team's prompts, models and names."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from services.answering.context import HISTORY_TURNS
from services.answering.steps.gathering import RESULTS_PER_QUERY
from services.common.locales import Phrase, in_language, phrase
from services.common.locales.wording import listed
from services.demo.script import Script
from services.dify.chatflows import (
    BACKED,
    CHATFLOWS,
    MODEL,
    STANDALONE,
    explain_fields,
    exported_providers,
)
from services.dify.models import COMPATIBLE, Json, choose_models
from services.llm.endpoints import window_tokens
from services.prompts import Prompts, writer_prompts
from services.prompts.editing import dump_yaml
from services.reading.ranking import BUDGET_TOKENS
from services.settings import Settings
from services.setup.first_screen import example_questions

_FLOWS = Path(__file__).parent / "flows"
_DESCRIPTION_CHARS = 400  # the most that Dify's editor saves
# There is one model node for every outcome of the search. The prompt of an unusual outcome is a
# variable, which a code node adds to the writer's.
_OUTCOME_PROMPTS = ("answer_without_search", "nothing_found", "search_unavailable", "stale_results")
_WITHOUT_SOURCES = "There are no sources this time, so follow these instructions instead.\n\n"
PROMPT_NAMES = ["plan", "assistant", "answer", "trusted_sites", *_OUTCOME_PROMPTS]
_NO_FOOTNOTE = phrase(
    "No answer can be given now, because Footnote did not reply. If this lasts, check "
    "FOOTNOTE_BASE_URL and FOOTNOTE_API_KEY in Dify."
)


@dataclass(frozen=True)
class Export:
    """What goes into the chatflows. No key does: they are exported empty."""

    settings: Settings
    prompts: Prompts
    script: Script = field(default_factory=Script)  # the demo's
    model_provider: str = ""
    model: str = ""
    mode: str = "fast"  # in which Footnote answers as the model
    language: str = "en"  # of the greeting and the questions, unless the team wrote its own

    def files(self) -> dict[str, str]:
        return {name: self.text(name) for name in CHATFLOWS}

    def text(self, chatflow: str, stamp: Sequence[Phrase] = ()) -> str:
        """Return a chatflow's YAML. A stamp becomes a note on its canvas."""
        document = self.document(chatflow)
        if stamp:
            document["app"]["description"] = " ".join(stamp[0])[:_DESCRIPTION_CHARS]
            note = {**_bilingual_note(*stamp), "theme": "pink", "width": 1880}
            place = {"x": 0, "y": -680}
            node = {"id": "run_note", "type": "custom-note", "position": place, "data": note}
            document["workflow"]["graph"]["nodes"].append(node)
        return dump_yaml(document)

    def document(self, chatflow: str) -> Json:
        values = self._values(chatflow)
        parts = _load("shared.yml", values, {})
        return _load(chatflow.removeprefix("footnote-"), values, parts)

    def setup(self, chatflow: str, plugin_format: str = "{name}") -> list[Phrase]:
        """Return the steps after the import. `plugin_format` may make a link of a plugin's name."""
        models = choose_models(self.settings, self.model_provider, self.model)
        own = dict.fromkeys(model["provider"].rpartition("/")[0] for model in models)
        plugins = [COMPATIBLE] if chatflow == MODEL else list(own)
        names = listed(*(plugin_format.format(name=plugin) for plugin in plugins))
        install = phrase("Under Model Provider, install the plugin {plugins}.", plugins=names)
        return [install, explain_fields(chatflow, self.settings, plugins, self.mode)]

    def _values(self, chatflow: str) -> Json:
        settings, prompts, script = self.settings, self.prompts, self.script
        writer, rewriter = choose_models(settings, self.model_provider, self.model)
        greeting = in_language(phrase("Ask the live web."), self.language)
        providers = tuple(exported_providers(settings))
        examples = example_questions(settings.model_copy(update={"providers": providers}))
        questions = [opening.question for opening in script.openings]
        return {
            "name": settings.name,
            "description": " ".join(CHATFLOWS[chatflow].summary),
            "greeting": settings.tagline or script.title or greeting,
            "opening_questions": questions or [in_language(e, self.language) for e in examples],
            "rewrite_model": rewriter,
            "rewrite_prompt": _as_template(prompts["plan"].text),
            "writer_model": writer,
            "writer_prompt": writer_prompt(prompts, settings),
            "footnote_model": f"footnote-{self.mode}",
            "history_turns": HISTORY_TURNS,
            "variables": _variables(chatflow, settings)
            + _prompt_variables(chatflow, prompts, settings),
            "setup_note": _bilingual_note(phrase("Before you publish"), *self.setup(chatflow)),
            "no_footnote": "\n\n".join(_NO_FOOTNOTE),
            **(_requests(providers) if chatflow == STANDALONE else {}),
        }


def writer_prompt(prompts: Prompts, settings: Settings) -> str:
    names = writer_prompts("answer", has_trusted_sites=bool(settings.sites))
    text = "\n\n".join(prompts[name].fill(name=settings.name) for name in names)
    return _as_template(text) + "{{#sources.instruction#}}"


def _as_template(prompt: str) -> str:
    """Make `{{today}}` a reference of Dify's, and keep all the rest from being read as one.

    Dify has no escape. So an empty value splits each `{{#`, and also a bare `env.NAME` between two
    references, which Dify would look up too.
    """
    parts = re.split(r"\{\{ *today *\}\}", prompt)
    escaped = (re.sub(r"\{\{(?=#)|\A\w+(?=\.\w)", r"\g<0>{{#date.blank#}}", part) for part in parts)
    return "{{#date.today#}}".join(escaped)


def _load(file: str, values: Json, parts: Json) -> Json:
    """Values go into the parsed file and never into its text, so they cannot become YAML."""

    class Loader(yaml.SafeLoader):
        pass

    def read(name: str) -> str:
        return (_FLOWS / name).read_text(encoding="utf-8")

    Loader.add_constructor("!value", lambda _, tag: values[tag.value])
    Loader.add_constructor("!part", lambda _, tag: parts[tag.value])
    Loader.add_constructor("!code", lambda _, tag: read(tag.value))
    Loader.add_constructor("!note", lambda _, tag: _note([line.value for line in tag.value]))
    return yaml.load(read(file), Loader)


def _requests(providers: Sequence[str]) -> Json:
    """A lone provider is its own fallback: Tavily is then asked for snippets, which always fit."""
    nodes, first, last = _load("providers.yml", {}, {}), providers[0], providers[-1]
    second = "tavily_snippets" if first == last == "tavily" else last
    return {"search": nodes[first] | nodes["search"], "fallback": nodes[second] | nodes["fallback"]}


def _variables(chatflow: str, settings: Settings) -> list[Json]:
    about_sites = phrase("The only sites to search, separated by commas. Empty: any site.")
    variables = [_variable("sites", ", ".join(settings.sites), about_sites)]
    if chatflow == BACKED:
        return variables + _service_variables("footnote", settings.public_url)
    for name in exported_providers(settings):
        url = re.sub(r"//[^/]*@", "//", getattr(settings, f"{name}_base_url"))  # no password
        variables += _service_variables(name, settings.redact(url))
    window = window_tokens(settings, settings.model)
    tokens = window // 2 if window else BUDGET_TOKENS  # the prompt and the reply need room too
    in_chars = phrase("If not 0, the source text in characters, in the place of CONTEXT_TOKENS.")
    return [
        *variables,
        _variable("results_per_query", RESULTS_PER_QUERY, phrase("From 1 to 20.")),
        _variable("context_tokens", tokens, phrase("Source text for one answer.")),
        _variable("context_chars", settings.context_chars or 0, in_chars),
    ]


def _prompt_variables(chatflow: str, prompts: Prompts, settings: Settings) -> list[Json]:
    variables = []
    for name in _OUTCOME_PROMPTS:
        used = writer_prompts(name, has_trusted_sites=bool(settings.sites))
        text = prompts[name if name in used else "trusted_sites"].fill(today="{{today}}")
        if name != "stale_results":
            variables.append(_variable(name, _WITHOUT_SOURCES + text, prompts[name].purpose))
        elif chatflow == BACKED:  # the other has no cache
            variables.append(_variable(name, text, prompts[name].purpose))
    return variables


def _service_variables(service: str, url: str) -> list[Json]:
    key = _variable(f"{service}_api_key", "", phrase("Paste the key here."))
    about_url = phrase("The address, as Dify reaches it.")
    return [{**key, "value_type": "secret"}, _variable(f"{service}_base_url", url, about_url)]


def _variable(name: str, value: str | int, about: Phrase) -> Json:
    return {
        "id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
        "name": name.upper(),
        "description": " ".join(about),
        "value_type": "string" if isinstance(value, str) else "number",
        "value": value,
        "selector": ["env", name.upper()],
    }


def _bilingual_note(title: Phrase, *body: Phrase) -> Json:
    return _note([" | ".join(title), *(p.text for p in body), *(p.text_zh for p in body)])


def _note(lines: Sequence[str]) -> Json:
    """A note's text is the state of Lexical, Dify's text editor. The first line is bold."""
    block = {"direction": "ltr", "format": "", "indent": 0, "version": 1}
    words = {"type": "text", "detail": 0, "mode": "normal", "style": "", "version": 1}
    paragraphs = [
        {**block, "type": "paragraph", "children": [{**words, "text": line, "format": int(not i)}]}
        for i, line in enumerate(lines)
    ]
    text = json.dumps(
        {"root": {**block, "type": "root", "children": paragraphs}}, ensure_ascii=False
    )
    look = {"theme": "blue", "width": 600, "height": 280, "author": "", "showAuthor": False}
    return {
        "type": "",
        "title": "",
        "desc": "",
        "text": text,
        **look,
    }
