"""The three chatflows: what each gives, what it lacks, and what must be filled in."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from services.answering.steps.gathering import READ
from services.answering.steps.given import LINK
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import listed
from services.dify.models import COMPATIBLE
from services.records import Answer
from services.settings import Settings

MODEL, BACKED, STANDALONE = "footnote-model.yml", "footnote-backed.yml", "footnote-standalone.yml"


class Chatflow(NamedTuple):
    label: Phrase
    summary: Phrase


CHATFLOWS = {
    MODEL: Chatflow(
        phrase("Footnote as the model"),
        phrase("Footnote writes the same answer as in Fast, and Dify shows it as it streams."),
    ),
    BACKED: Chatflow(
        phrase("Backed by Footnote"),
        phrase("Your prompts and model are in Dify. Footnote searches, and checks each answer."),
    ),
    STANDALONE: Chatflow(
        phrase("Standalone"),
        phrase("Dify searches, answers and checks. It needs only a model and a search key."),
    ),
}


class Gap(NamedTuple):
    """Something that the mode fast has. `concerns` tells whether an answer made use of it."""

    chatflows: tuple[str, ...]
    words: Phrase
    concerns: Callable[[Answer], bool] | None = None  # None: a run does not show it


GAPS = (
    Gap(
        (BACKED, STANDALONE),
        phrase("A second search, when the first results lack a fact"),
        lambda answer: any(search.is_second for search in answer.searches),
    ),
    Gap(
        (STANDALONE,),
        phrase("Several queries for one question: it joins them into one search"),
        lambda answer: sum(not search.is_second for search in answer.searches) > 1,
    ),
    Gap(
        (STANDALONE,),
        phrase("Reading pages itself: only Tavily sends their text, and the others send snippets"),
        lambda answer: any(step.text == READ.text for step in answer.steps),
    ),
    Gap(
        (STANDALONE,),
        phrase("Your documents, and links in a question"),
        lambda answer: any(source.provider in ("folder", LINK) for source in answer.sources),
    ),
    Gap(
        (STANDALONE,),
        phrase("The cache of searches"),
        lambda answer: any(search.origin in ("cached", "stale") for search in answer.searches),
    ),
    Gap(
        (BACKED, STANDALONE),
        phrase("A fallback model"),
        lambda answer: any(notice.code == "model_fallback" for notice in answer.notices),
    ),
    Gap(
        (BACKED, STANDALONE),
        phrase("Leaving out the usual answer prompt when there are no sources"),
        lambda answer: not answer.sources,
    ),
    Gap((STANDALONE,), phrase("The daily budget, and Footnote's fuller ranking and checks")),
    Gap((BACKED, STANDALONE), phrase("Streaming: the answer is checked first, and arrives whole")),
    Gap(tuple(CHATFLOWS), phrase("Attached files, and memory of other conversations")),
    Gap(tuple(CHATFLOWS), phrase("Citations in a reworded answer, as after “shorten that”")),
)


def exported_providers(settings: Settings) -> list[str]:
    """Return the standalone chatflow's provider and fallback: the user's, or the usual two."""
    own = [name for name in settings.provider_chain if name in ("tavily", "serpapi", "bocha")]
    return own[:2] or ["tavily", "serpapi"]


def explain_fields(chatflow: str, settings: Settings, plugins: Sequence[str], mode: str) -> Phrase:
    """Say what must be filled in, once the plugins are installed."""
    if chatflow == MODEL:
        return phrase(
            "In that plugin, add the model {name}, with the API Base URL {address}/v1, a key made "
            "on Footnote's Dify page, and a context size of 32000.",
            name=f"footnote-{mode}",
            address=settings.public_url or "https://YOUR-FOOTNOTE",
        )
    if chatflow == STANDALONE:
        names = [f"{name.upper()}_API_KEY" for name in exported_providers(settings)]
    else:
        names = ["FOOTNOTE_API_KEY"] + ([] if settings.public_url else ["FOOTNOTE_BASE_URL"])
    fields = phrase(
        "Set up your model in that plugin. Under ENV, fill in {keys}.", keys=listed(*names)
    )
    thinking = phrase(
        "If your model can think, turn that off in the plugin: set Thinking Mode Support to Both "
        "Modes, and Compatibility mode to Enable extra settings."
    )
    return sentences(fields, thinking) if COMPATIBLE in plugins else fields
