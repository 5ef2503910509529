"""One variant of a finished run as chatflows, and how far each is what the run measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from services.common.errors import UsageError
from services.common.locales import Phrase, joined, listed, phrase, sentences
from services.dify.chatflows import BACKED, CHATFLOWS, GAPS, MODEL, STANDALONE, exported_providers
from services.dify.export import PROMPT_NAMES, Export
from services.llm.endpoints import find_endpoint, main_model
from services.prompts import DEFAULTS, DEFAULTS_CHECKSUM, Prompt, Prompts
from services.prompts.store import draft
from services.records import Answer
from services.retrieval import provider_name
from services.runtime import Runtime
from services.settings import Settings
from services.validation.findings.analysis import Findings, VariantSummary, analyze
from services.validation.findings.conclusions import format_figure
from services.validation.records import DRAFT, Run, Variant
from services.validation.store import Store

EXPORTED_MODES = ("fast", "agent", "research")
_AT_EXPORT = phrase("At the export: {verdict}")
_NONE = phrase("none")


@dataclass(frozen=True)
class Handover:
    findings: Findings
    index: int
    export: Export  # with the settings that the variant ran with
    prompts: Prompts  # those that it answers with
    answers: Sequence[Answer]  # in the order of the questions
    differences: dict[str, list[Phrase]]  # from what was measured, for each chatflow that is given

    @property
    def summary(self) -> VariantSummary:
        return self.findings.summaries[self.index]

    @property
    def title(self) -> Phrase:
        run = self.findings.run
        return phrase(
            "Run {run} of {day}, variant {variant}",
            run=run.title,
            day=run.created_at.astimezone().date(),
            variant=self.summary.variant.label,
        )

    @property
    def versions(self) -> Phrase:
        versions = (f"{name}: {prompt.version}" for name, prompt in self.prompts.items())
        return phrase("The run's prompt versions: {versions}.", versions=listed(*versions))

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
                "This Footnote's live prompts, models and providers are the measured ones now. "
                "A later change here changes the answers in Dify."
            ),
            BACKED: phrase(
                "The file holds the measured prompts and models, and this Footnote's providers "
                "are the measured ones now. A later change here changes the sources in Dify."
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


def exportable_variants(run: Run) -> list[int]:
    return [i for i, variant in enumerate(run.setup.variants) if variant.mode in EXPORTED_MODES]


def find_handover(runtime: Runtime, live: Export, run_id: int, variant: str = "") -> Handover:
    """`variant` is a name or a number from 1. Without one, the run's leader is taken.

    The run's prompts and settings replace those of the `live` export.
    """
    store = Store(runtime.db)
    if run_id not in (known := [run.id for run in store.runs()]):
        runs = listed(*map(str, known)) if known else _NONE
        raise UsageError(phrase("There is no run {run}. The runs: {runs}.", run=run_id, runs=runs))
    findings = analyze(runtime.db, run_id)
    if not findings.run.is_finished:
        raise UsageError(phrase("Run {run} is not finished. Resume it first.", run=run_id))
    index = _choose_variant(findings, variant.strip())
    chosen, sites = findings.run.setup.variants[index], findings.run.setup.sites
    settings = live.settings.model_copy(
        update={
            "model": chosen.model or "",
            "small_model": chosen.small_model or "",
            "providers": chosen.providers,
            "context_chars": findings.run.setup.context_chars,
            "sites": live.settings.sites if sites is None else sites,
        }
    )
    prompts = _measured_prompts(runtime, chosen)
    searching = _search_differences(settings, runtime.settings)
    reworded = _rewording(findings.run, prompts) if chosen.model else []
    differences = {MODEL: [*reworded, *_answer_differences(runtime, chosen, prompts), *searching]}
    if chosen.mode == "fast" and chosen.model:  # only Footnote itself can answer in another way
        renamed = _renaming(settings, live.model.strip())
        differences[BACKED] = [*reworded, *renamed, *searching]
        differences[STANDALONE] = [*reworded, *renamed, *_standalone_differences(settings)]
    export = replace(live, settings=settings, prompts={**DEFAULTS, **prompts}, mode=chosen.mode)
    numbers = sorted(result.number for result in findings.summaries[index].results)
    answers = [store.answer(run_id, number, index) for number in numbers]
    return Handover(findings, index, export, prompts, answers, differences)


def _choose_variant(findings: Findings, wanted: str) -> int:
    variants, usable = findings.run.setup.variants, exportable_variants(findings.run)
    if not usable:
        raise UsageError(
            phrase("This run has no variant to export. Run the mode fast, agent or research.")
        )
    if not wanted and (findings.leader in usable or len(usable) == 1):
        return findings.leader if findings.leader in usable else usable[0]
    for index in usable:
        if wanted in (str(index + 1), variants[index].name):
            return index
    choices = listed(*(f"{index + 1} ({variants[index].name})" for index in usable))
    raise UsageError(phrase("Choose a variant that can be exported: {choices}.", choices=choices))


def _measured_prompts(runtime: Runtime, variant: Variant) -> Prompts:
    of_fast = [*PROMPT_NAMES, "search_again", "tool_web_search"]
    names = of_fast if variant.mode == "fast" else [n for n in variant.prompts if n != "judge"]
    versions = {name: variant.prompts.get(name, "default") for name in names}
    return {
        name: draft(name, variant.draft) if version == DRAFT else runtime.prompts.get(name, version)
        for name, version in versions.items()
    }


def _rewording(run: Run, prompts: Prompts) -> list[Phrase]:
    has_default = any(prompt.version == "default" for prompt in prompts.values())
    if not has_default or run.setup.defaults_checksum == DEFAULTS_CHECKSUM:
        return []
    return [phrase("An update has reworded the default prompts since this run. Run it again.")]


def _answer_differences(runtime: Runtime, variant: Variant, prompts: Prompts) -> list[Phrase]:
    live, model = runtime.prompts.live(), main_model(runtime.settings)
    small_model = model and (runtime.settings.small_model or model)
    differences = [
        _differs(phrase("The prompt “{name}”", name=name), _version(prompt), _version(live[name]))
        for name, prompt in prompts.items()
        if prompt.text != live[name].text  # a restored version has a new number
    ]
    if variant.model != model:
        differences.append(_differs("FOOTNOTE_MODEL", variant.model, model))
    if variant.small_model != small_model:
        differences.append(_differs("FOOTNOTE_SMALL_MODEL", variant.small_model, small_model))
    return differences


def _search_differences(measured: Settings, live: Settings) -> list[Phrase]:
    differences = []
    if measured.provider_chain != live.provider_chain:
        chains = (",".join(settings.provider_chain) for settings in (measured, live))
        differences.append(_differs("FOOTNOTE_PROVIDERS", *chains))
    if set(measured.sites) != set(live.sites):
        sites = (",".join(settings.sites) for settings in (measured, live))
        differences.append(_differs("FOOTNOTE_SITES", *sites))
    if measured.context_chars != live.context_chars:
        sizes = (settings.context_chars or "default" for settings in (measured, live))
        differences.append(_differs("FOOTNOTE_CONTEXT_CHARS", *sizes))
    return differences


def _version(prompt: Prompt) -> Phrase:
    unnumbered = {"default": phrase("the default"), DRAFT: phrase("an unpublished draft")}
    return unnumbered.get(prompt.version, phrase("version {version}", version=prompt.version))


def _differs(setting: Phrase | str, measured: object, live: object) -> Phrase:
    return phrase(
        "{setting} was {measured} in the run, and is {live} in Footnote now.",
        setting=setting,
        measured=measured or _NONE,
        live=live or _NONE,
    )


def _renaming(settings: Settings, model: str) -> list[Phrase]:
    measured = find_endpoint(settings)
    if model in ("", measured.model, measured.full_name):
        return []
    words = phrase("The file names the model {model}, and the run had {measured}.")
    return [words.fill(model=model, measured=measured.full_name)]


def _standalone_differences(settings: Settings) -> list[Phrase]:
    measured, exported = settings.provider_chain, exported_providers(settings)
    differences = []
    if list(measured) != exported:
        words = phrase("It searches with {exported}, and the run with {measured}.")
        differences.append(words.fill(exported=_names(exported), measured=_names(measured)))
    if exported[0] != "tavily":
        words = phrase("{provider} sends it snippets only, while the run read the pages.")
        differences.append(words.fill(provider=provider_name(exported[0])))
    if settings.rerank_model:
        differences.append(phrase("It cannot use FOOTNOTE_RERANK_MODEL."))
    return differences


def _names(providers: Sequence[str]) -> Phrase:
    return listed(*map(provider_name, providers))
