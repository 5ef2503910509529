"""One variant of a finished run as chatflows, and how far each is what the run measured."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from services.common.errors import UsageError
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import joined, listed
from services.dify.chatflows import BACKED, CHATFLOWS, GAPS, MODEL, STANDALONE, exported_providers
from services.dify.export import PROMPT_NAMES, Export
from services.llm.endpoints import find_endpoint
from services.prompts import DEFAULTS, Prompt
from services.prompts.store import DEFAULTS_CHECKSUM
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import Settings, env_name
from services.validation.findings.analysis import Findings, analyze
from services.validation.findings.conclusions import format_figure
from services.validation.records import DRAFT, Run
from services.validation.setup import describe_conditions
from services.validation.store import Store

EXPORTED_MODES = ("fast", "agent", "research")
_AT_EXPORT = phrase("At the export: {verdict}")
_REWORDED = phrase("An update has reworded the default prompts since this run. Run it again.")
_NONE = phrase("none")
_FAST_PROMPTS = [*PROMPT_NAMES, "search_again", "tool_web_search"]
# The backed chatflow searches with these. The other settings reach only Footnote's own answers.
_SEARCH_SETTINGS = [
    env_name(name) for name in ("providers", "sites", "context_chars", "rerank_model", "folder")
]
_Difference = tuple[Collection[str], Phrase]  # the chatflows that it concerns, and what it is


class Handover:
    """The run's prompts and settings replace those of the `live` export."""

    def __init__(self, runtime: Runtime, live: Export, findings: Findings, index: int) -> None:
        run, self.findings, self.summary = findings.run, findings, findings.summaries[index]
        variant, store = self.summary.variant, Store(runtime.db)
        prompts = {**DEFAULTS, **variant.load_prompts(runtime.prompts)}
        settings = run.setup.settings_of(variant, live.settings)
        self.export = replace(live, settings=settings, prompts=prompts, mode=variant.mode)
        self.answers = [store.answer(run.id, *result.place) for result in self.summary.results]
        used = _FAST_PROMPTS if variant.mode == "fast" else variant.prompts
        self._prompts = [prompts[name] for name in used if name != "judge"]
        self.title = phrase("Run {run} of {day}, variant {variant}").fill(
            run=run.title, day=run.created_at.astimezone().date(), variant=variant.label
        )
        versions = listed(*(f"{prompt.name}: {prompt.version}" for prompt in self._prompts))
        self.versions = phrase("The run's prompt versions: {versions}.", versions=versions)
        # Only Footnote itself can answer in another mode, or without a model.
        given = CHATFLOWS if variant.mode == "fast" and variant.model else [MODEL]
        found = [*self._changes(runtime, live.settings), *self._limits()]
        self.differences = {  # from what was measured, for each chatflow that is given
            name: [words for chatflows, words in found if name in chatflows] for name in given
        }

    @property
    def score(self) -> Phrase:
        figure = self.summary.figures["accuracy"]
        if figure.value is None:
            return phrase(
                "No answer of this variant was scored, so there is no score to accept by."
            )
        value, low, high = (
            format_figure("accuracy", share, self.export.settings)
            for share in (figure.value, figure.low, figure.high)
        )
        words = phrase("Right answers: {value}, and probably between {low} and {high}.")
        score = words.fill(value=value, low=low, high=high)
        if self.summary.is_calibrated:
            return sentences(score, phrase("People have reviewed this score."))
        return sentences(score, phrase("This score is provisional: people have not reviewed it."))

    @property
    def verdicts(self) -> list[Phrase]:
        return [
            joined(phrase(": "), CHATFLOWS[name].label, self.verdict(name))
            for name in self.differences
        ]

    def verdict(self, chatflow: str) -> Phrase:
        """Say whether a chatflow answers with what was measured."""
        if differences := self.differences[chatflow]:
            return sentences(phrase("NOT what was measured."), *differences)
        return {
            MODEL: phrase(
                "This Footnote's live prompts and settings are the measured ones now. "
                "A later change here changes the answers in Dify."
            ),
            BACKED: phrase(
                "The file holds the measured prompts and models, and this Footnote's search "
                "settings are the measured ones now. A later change here changes the sources in "
                "Dify."
            ),
            STANDALONE: phrase("The file holds the measured prompts, models and providers."),
        }[chatflow]

    @property
    def gaps(self) -> list[tuple[Phrase, Phrase, Phrase]]:
        """Return what is lacking, in which chatflows, and how many of the answers it concerns."""
        rows = []
        for gap in GAPS:
            share = phrase("not measured")
            if gap.concerns and self.answers:
                count, total = sum(map(gap.concerns, self.answers)), len(self.answers)
                words = phrase("{share:.0%} ({count} of {total})")
                share = words.fill(share=count / total, count=count, total=total)
            if labels := [CHATFLOWS[n].label for n in gap.chatflows if n in self.differences]:
                is_common = len(labels) == len(CHATFLOWS)
                rows.append(
                    (gap.words, phrase("All three") if is_common else listed(*labels), share)
                )
        return rows

    def chatflow_files(self) -> dict[str, str]:
        stamp = [self.title, self.versions, self.score]
        return {
            name: self.export.text(name, [*stamp, _AT_EXPORT.fill(verdict=self.verdict(name))])
            for name in self.differences
        }

    def _changes(self, runtime: Runtime, live: Settings) -> Iterator[_Difference]:
        """Yield each way in which this Footnote is not the one that the run measured."""
        variant, prompts = self.summary.variant, runtime.prompts.live()
        has_default = variant.model and any(p.version == "default" for p in self._prompts)
        if has_default and self.findings.run.setup.defaults_checksum != DEFAULTS_CHECKSUM:
            yield CHATFLOWS, _REWORDED
        elif not variant.conditions:
            yield CHATFLOWS, phrase("This run did not record all of its settings. Run it again.")
        for prompt in self._prompts:
            if prompt.text != prompts[prompt.name].text:  # a restored version has a new number
                words = phrase("The prompt “{name}”", name=prompt.name)
                yield [MODEL], _differs(words, _version(prompt), _version(prompts[prompt.name]))
        measured = variant.conditions or describe_conditions(self.export.settings)
        for name, now in describe_conditions(live).items():
            if measured.get(name, now) != now:
                # An endpoint's address also picks the plugin in the other two files.
                chatflows = CHATFLOWS if name.endswith("_URL") else [MODEL]
                chatflows = [MODEL, BACKED] if name in _SEARCH_SETTINGS else chatflows
                yield chatflows, _differs(name, measured[name], now)

    def _limits(self) -> Iterator[_Difference]:
        """Yield each way in which a file itself cannot answer as the run did."""
        settings, named = self.export.settings, self.export.model.strip()
        if named not in ("", (endpoint := find_endpoint(settings)).model, endpoint.full_name):
            words = phrase("The file names the model {model}, and the run had {measured}.")
            yield [BACKED, STANDALONE], words.fill(model=named, measured=endpoint.full_name)
        measured, exported = settings.provider_chain, exported_providers(settings)
        if list(measured) != exported:
            now, then = (listed(*map(provider_name, names)) for names in (exported, measured))
            words = phrase("It searches with {exported}, and the run with {measured}.")
            yield [STANDALONE], words.fill(exported=now, measured=then)
        if exported[0] != "tavily":
            words = phrase("{provider} sends it snippets only, while the run read the pages.")
            yield [STANDALONE], words.fill(provider=provider_name(exported[0]))
        if self.summary.variant.conditions.get("FOOTNOTE_RERANK_MODEL"):
            yield [STANDALONE], phrase("It cannot use FOOTNOTE_RERANK_MODEL.")


def exportable_variants(run: Run) -> list[int]:
    return [i for i, variant in enumerate(run.setup.variants) if variant.mode in EXPORTED_MODES]


def find_handover(runtime: Runtime, live: Export, run_id: int, variant: str = "") -> Handover:
    """`variant` is a name or a number from 1. Without one, the run's leader is taken."""
    if run_id not in (known := [run.id for run in Store(runtime.db).runs()]):
        runs = listed(*map(str, known)) if known else _NONE
        raise UsageError(phrase("There is no run {run}. The runs: {runs}.", run=run_id, runs=runs))
    findings = analyze(runtime.db, run_id)
    if not findings.run.is_finished:
        raise UsageError(phrase("Run {run} is not finished. Resume it first.", run=run_id))
    return Handover(runtime, live, findings, _choose_variant(findings, variant.strip()))


def _choose_variant(findings: Findings, wanted: str) -> int:
    variants, usable = findings.run.setup.variants, exportable_variants(findings.run)
    if not usable:
        raise UsageError(
            phrase("This run has no variant to export. Run the mode fast, agent or research.")
        )
    for index in usable:
        is_usual = index == findings.leader.index or len(usable) == 1
        if wanted in (str(index + 1), variants[index].name) or (is_usual and not wanted):
            return index
    choices = listed(*(f"{index + 1} ({variants[index].name})" for index in usable))
    raise UsageError(phrase("Choose a variant that can be exported: {choices}.", choices=choices))


def _version(prompt: Prompt) -> Phrase:
    unnumbered = {"default": phrase("the default"), DRAFT: phrase("an unpublished draft")}
    return unnumbered.get(prompt.version, phrase("version {version}", version=prompt.version))


def _differs(setting: Phrase | str, measured: object, live: object) -> Phrase:
    words = phrase("{setting} was {measured} in the run, and is {live} in Footnote now.")
    return words.fill(setting=setting, measured=measured or _NONE, live=live or _NONE)
