"""Findings in words, shared by the report, the pages and the command line."""

import math
import re

from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import listed
from services.settings import Settings
from services.spending.money import format_cost
from services.validation.findings.analysis import Check, Comparison, Findings, VariantSummary
from services.validation.findings.statistics import MIN_EVIDENCE, count_to_settle
from services.validation.records import CRITERIA, SHARES, STATES

RECOMMENDATIONS = {
    "build": phrase("Build it"),
    "buy": phrase("Buy it"),
    "do_not_build": phrase("Do not build it as it stands"),
    "undecided": phrase("Not enough evidence to decide"),
}
_WORTH_COLLECTING = 5000  # never suggest collecting more questions than this


def format_figure(name: str, value: float | None, settings: Settings) -> Phrase:
    if name == "cost_usd":
        if value is None:
            return phrase("unknown")
        return Phrase.as_is(re.sub(r"(?<=\.\d\d)00$", "", format_cost(value, settings)))
    if value is None or math.isinf(value):
        return Phrase.as_is("–")
    if name.endswith("_s"):
        return phrase("{seconds}\xa0s", seconds=f"{value:.{2 if value < 1 else 1}f}")
    return Phrase.as_is(f"{value:.1%}".replace(".0%", "%"))


def headline(findings: Findings) -> Phrase:
    """Say which variant is better if the run compares rivals, and else to build or buy."""
    comparison, bought = findings.against_next_best, findings.bought
    if findings.recommendation == "do_not_build" and bought and bought.having("not_met"):
        return phrase("Neither build nor buy, as they stand")
    if not comparison or not findings.run.is_finished:
        return RECOMMENDATIONS[findings.recommendation]
    if not (winner := comparison.winner):
        return phrase("No variant is shown to be better")
    if len(findings.run.setup.rivals(findings.leader.index)) > 1:
        loser = comparison.second if winner is comparison.first else comparison.first
        return phrase("“{winner}” is better than “{loser}”", winner=winner.label, loser=loser.label)
    return phrase("“{name}” is better", name=winner.label)


def explain_headline(findings: Findings, settings: Settings) -> Phrase:
    if findings.against_next_best and findings.run.is_finished:
        return _explain_comparison(findings.against_next_best, settings)
    if not (findings.against_bought and findings.run.is_finished):
        return explain_recommendation(findings)
    rival = findings.leader if findings.recommendation == "buy" else findings.against_bought.second
    if rival.having("not_met"):
        words = phrase("“{name}” falls short on: {missed}.")
    elif rival.meets_measured:
        words = phrase("“{name}” meets the criteria that can be measured for it.")
    else:
        words = phrase("“{name}” is not yet shown to meet the criteria.")
    missed = _criteria(rival.having("not_met"))
    return sentences(explain_recommendation(findings), words.fill(name=rival.label, missed=missed))


def explain_gaps(findings: Findings) -> list[Phrase]:
    """Say what the figures of the deciding variants leave out."""
    notes = []
    for summary in findings.deciding:
        name, count = summary.label, len(summary.results)
        if count and summary.variant.kind == "buy":
            shown = {"citations", "p95_s", "cost_usd", *summary.checks} - SHARES.keys()
            if unknown := [n for n in CRITERIA if n in shown and not summary.figures[n].count]:
                words = phrase("Unknown for “{name}”: {figures}.")
                notes.append(words.fill(name=name, figures=_criteria(unknown)))
        asked = len(findings.questions) if findings.run.is_finished else count
        if unscored := asked - summary.figures["accuracy"].count:
            words = phrase(
                "Left out of the shares of “{name}”, with no answer or score: {count:,}."
            )
            notes.append(words.fill(name=name, count=unscored))
        if failed := summary.count("rewrite_failed"):
            words = phrase("The rewrite failed for {failed:,} of {count:,} answers of “{name}”.")
            notes.append(words.fill(name=name, failed=failed, count=count))
        if findings.run.setup.sites and (summary.count("ignored_sites") or summary.variant.system):
            notes.append(phrase("“{name}” could not be held to the trusted sites.", name=name))
    if unread := sum(result.judge_failed for result in findings.results):
        words = phrase("The judge's verdicts that could not be read, even asked again: {count:,}.")
        notes.append(words.fill(count=unread))
    return notes


def _criteria(names: list[str]) -> Phrase:
    return listed(*(CRITERIA[name] for name in names))


def explain_recommendation(findings: Findings) -> Phrase:
    leader, run = findings.subject, findings.run
    if findings.reason == "unfinished":
        stopped = phrase(
            "The run is unfinished ({state}), with {done:,} of {total:,} answers. Resume it "
            "before deciding."
        ).fill(state=STATES[run.state], done=run.done, total=run.total)
        return sentences(stopped, *filter(None, [run.cause]))
    if not leader.checks and findings.reason == "undecided":
        return phrase("No criteria were set before the run.")
    if not leader.having("met") and findings.reason == "undecided":
        return phrase("No criterion is settled yet for “{name}”.", name=leader.label)
    words = {
        "all_met": phrase(
            "“{name}” meets every criterion that was set before the run, and beats the model "
            "without search."
        ),
        "only_bought_meets": phrase(
            "“{name}” meets the criteria that can be measured for it, and no built variant in "
            "this run does."
        ),
        "bought_is_better": phrase(
            "“{name}” meets the criteria that can be measured for it, and is clearly more often "
            "right than the best built variant."
        ),
        "not_met": phrase("“{name}” falls short on: {missed}."),
        "search_is_worse": phrase("The model answers these questions better without search."),
        "comparison": phrase("This run compares variants, and has none without search."),
        "no_search": phrase("No variant in this run searches. Add one that does."),
        "no_model": phrase(
            "No model was used. The answers are sentences quoted from the sources, so this run "
            "measures the search and not yet a chat product."
        ),
        "no_baseline": phrase(
            "“{name}” meets every criterion, but the run has no variant without search, so it "
            "does not show what search adds. Run it again beside No search."
        ),
        "no_gain_shown": phrase(
            "“{name}” meets every criterion, but has not been shown to beat the model alone."
        ),
        "undecided": phrase(
            "“{name}” meets {met} of {count} criteria and is not shown to miss any. Still open: "
            "{open}."
        ),
    }
    return words[findings.reason].fill(
        name=leader.label,
        met=len(leader.having("met")),
        count=len(leader.checks),
        missed=_criteria(leader.having("not_met")),
        open=_criteria(leader.having("undecided")),
    )


def explain_review(findings: Findings) -> Phrase:
    """Say whether people have checked the scores, and if not, what that would take."""
    if not findings.run.is_finished:
        return phrase("Provisional: people can check the scores once the run is finished.")
    if left := len(findings.left_to_review):
        return phrase(
            "Provisional until people check the scores: about {minutes} minutes. Answers left: "
            "{left:,}.",
            minutes=findings.review_minutes,
            left=left,
        )
    if findings.is_provisional:
        return phrase("Provisional: a variant has no answer that people could check.")
    count = sum(summary.count("is_sampled") for summary in findings.deciding)
    return phrase("The scores are corrected by people's review of {count:,} answers.", count=count)


def explain_difference(comparison: Comparison) -> Phrase:
    """Say how large a difference in right answers is, and how far it can be trusted."""
    first, second, figure = comparison
    if figure.value is None:
        return phrase("No question has a score for both variants, so they cannot be compared.")
    # The ends are rounded outwards, so that an interval that holds 0 never seems not to.
    ends = math.floor(figure.low * 1000) / 10, math.ceil(figure.high * 1000) / 10
    value, low, high = map(_signed, (round(figure.value * 100, 1), *ends))
    size = phrase("Difference in right answers: {value} points ({low} to {high}).")
    if comparison.winner:
        trust = phrase("That is unlikely to be chance.")
    elif figure.count < MIN_EVIDENCE:
        trust = phrase("It takes {count} questions or more to tell.", count=MIN_EVIDENCE)
    elif first.often_fails or second.often_fails:
        trust = phrase("Too many answers failed to tell.")
    elif first.is_calibrated != second.is_calibrated:
        trust = phrase("The interval is wide, since people have corrected only one variant.")
    elif first.unconfirmed or second.unconfirmed:
        trust = phrase("The interval is wide, since some misses are not yet confirmed.")
    else:
        trust = phrase("That could be chance.")
    return sentences(size.fill(value=value, low=low, high=high), trust)


def _explain_comparison(comparison: Comparison, settings: Settings) -> Phrase:
    """Say by how much the leader differs from the next best, and at what cost."""
    first, second, _ = comparison

    def both(words: Phrase, name: str) -> Phrase:
        a, b = (format_figure(name, each.figures[name].value, settings) for each in (first, second))
        return words.fill(first=first.label, second=second.label, a=a, b=b)

    cost = both(phrase("An answer costs {a} against {b}."), "cost_usd")
    if not (first.figures["cost_usd"].count and second.figures["cost_usd"].count):
        cost = phrase("Their costs cannot be compared, since a price or token count is missing.")
    return sentences(
        both(phrase("“{first}” got {a} right, and “{second}” {b}."), "accuracy"),
        explain_difference(comparison),
        cost,
        both(phrase("It takes {a} against {b}."), "median_s"),
    )


def explain_doubt(check: Check, summary: VariantSummary) -> Phrase | None:
    """Say why a criterion is undecided, and what would settle it."""
    figure = summary.figures[check.name]
    if check.status != "undecided" or not summary.results:
        return None
    if check.verdict == "failures" or (not figure.count and summary.often_fails):
        return phrase("Too many answers failed to tell.")
    if check.verdict == "judge":
        return phrase("The judge may be wrong by this much. Score the sample.")
    if check.verdict == "match":
        return phrase("Matching words prove nothing. Use a judge, or score the sample.")
    if check.verdict == "unconfirmed":
        return phrase(
            "Misses that no judge or person has confirmed: {count:,}.", count=summary.unconfirmed
        )
    if summary.variant.system and check.name not in summary.measured:
        return phrase("Unknown for another system's answers.")
    if figure.value is None:
        return {
            "thumbs_up": phrase("Nobody has rated this very variant in the chat."),
            "citations": phrase("The Dify app does not report its sources."),
            "cost_usd": phrase("A price or token count is missing."),
        }.get(check.name, phrase("No answer has been scored."))
    unit = phrase("ratings") if check.name == "thumbs_up" else phrase("questions")
    too_few = phrase("Needs {count} {unit} or more.")
    if check.name == "p95_s" and math.isinf(figure.high):
        return too_few.fill(count=72, unit=unit)
    if check.verdict == "too_few":
        return too_few.fill(count=MIN_EVIDENCE, unit=unit)
    if check.name not in ("p95_s", "cost_usd"):
        from_review = summary.views[check.name][0].review_variance if check.name in SHARES else 0
        needed = count_to_settle(figure.value, check.target, from_review)
        if figure.count < needed < _WORTH_COLLECTING:
            return phrase(
                "At this rate it takes at least {count:,} {unit} in all.",
                count=math.ceil(needed / 10) * 10,
                unit=unit,
            )
    return phrase("Too close to the target to tell.")


def _signed(points: float) -> str:
    return f"{points:+g}".replace("-", "−") if points else "0"
