"""`footnote eval` and `footnote review`, with the sheet as people send it back."""

import json
from pathlib import Path

import pytest
from openpyxl import load_workbook

from services.common.errors import UsageError
from services.reading.rows import workbook_rows
from services.validation.records import Mark
from services.validation.review import next_item, review_sheet, sample_items, take_sheet
from tests.test_validation_findings import Scenario
from tests.test_validation_questions import as_csv, as_xlsx
from tests.test_validation_runs import Trial, bridge_questions, footnote, judging

OUT = Path("out")


def sheet_of(scenario):
    """Return the header and the rows of the review sheet."""
    _, sheet = next(workbook_rows(review_sheet(scenario.store, scenario.findings, "en")))
    header, *rows = (cells[:5] for _, cells in sheet)
    return header, rows


def filled(rows, yes="yes", no="no"):
    """Even questions are right."""
    return [[q, e, a, no if int(q[1:]) % 2 else yes, item] for q, e, a, _, item in rows]


def take(scenario, data):
    return take_sheet(scenario.store, scenario.findings, data, "review.csv").text


def test_the_sheet_shows_no_variant_score_or_citation_and_mixes_the_rows():
    header, rows = sheet_of(Scenario(10, {"off": 5, "fast": 5}))
    assert header == ["question", "expected", "answer", "right", "id"]
    assert sorted(row[:4] for row in rows) == sorted(
        [f"Q{n}", "A", f"A{n}", ""] for n in [*range(10)] * 2
    )
    assert rows != sorted(rows) and rows[:10] != sorted(rows[:10])


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("Yes", "NO"),
        ("是", "否"),
        ("Y ", "n"),
        ("✓", "✗"),
        ("✔️", "×"),
        (True, False),
        (1, 0),
        ("对", "错"),
    ],
)
def test_a_sheet_is_read_however_it_was_marked_sorted_and_saved(yes, no):
    scenario = Scenario(6, {"fast": 0})
    header, rows = sheet_of(scenario)
    table = [row[::-1] for row in (header, *sorted(filled(rows, yes, no)))]
    for data in (as_xlsx(table), as_csv(table, delimiter=";").encode("gb18030")):
        assert "replaced" not in take(scenario, data)
        assert [result.blind_score for result in scenario.findings.results] == [True, False] * 3


def test_a_sheet_without_its_ids_is_read_by_question_and_answer():
    scenario = Scenario(6, {"off": 0, "fast": 0})
    header, rows = sheet_of(scenario)
    table = [row[:4] for row in (header, *sorted(filled(rows)))]
    assert "Scores read: 12." in take(scenario, as_xlsx(table))
    assert [scenario.accuracy(variant).value for variant in (0, 1)] == [0.5, 0.5]
    table[1][2] = "The answer of another run"
    with pytest.raises(UsageError, match="Row 2 is not in this run's sample"):
        take(scenario, as_xlsx(table))


def test_colleagues_can_share_a_sheet_out():
    scenario = Scenario(6, {"fast": 0})
    header, rows = sheet_of(scenario)
    receipt = take(scenario, as_xlsx([header, *filled(rows[:3]), *rows[3:]]))
    assert receipt == "Scores read: 3. Rows left blank: 3." and scenario.findings.is_provisional
    take(scenario, as_xlsx([header, *rows[:3], *filled(rows[3:])]))
    assert (scenario.accuracy().value, scenario.findings.is_provisional) == (0.5, False)


BAD_SHEETS = {
    "Row 3 has “maybe”": lambda h, rows: [h, rows[0], [*rows[1][:3], "maybe", rows[1][4]]],
    "Row 2 is not in this run's sample": lambda h, _: [
        h,
        *filled(sheet_of(Scenario(6, {"fast": 0}))[1]),
    ],
    "Row 2 has the id of another question": lambda h, rows: [h, [*rows[0][:4], rows[1][4]]],
    "Row 3 gives another score": lambda h, rows: [h, rows[0], *filled(rows[:1], "no", "yes")],
    "No row has a score": lambda h, rows: [h, *filled(rows, "", "")],
    "needs its columns": lambda h, rows: [row[2:4] for row in (h, *rows)],
}


@pytest.mark.parametrize("cause", BAD_SHEETS)
def test_a_bad_sheet_is_refused_whole_with_its_cause(cause):
    scenario = Scenario(6, {"fast": 0})
    header, rows = sheet_of(scenario)
    with pytest.raises(UsageError, match=cause):
        take(scenario, as_xlsx(BAD_SHEETS[cause](header, filled(rows))))
    assert len(scenario.findings.left_to_review) == 6


def run_eval(options):
    rows = "".join(f"How long is bridge {n}?,a marathon,x\n" for n in range(4))
    Path("q.csv").write_text(f"question,expected,owner\n{rows}", "utf-8")
    return footnote(f"eval q.csv --out {OUT} --modes off {options}")


def summary():
    return json.loads((OUT / "summary.json").read_text("utf-8"))


def fill_in_place():
    book = load_workbook(OUT / "review.xlsx")
    for row, mark in enumerate(["yes", "yes", "yes", "no"], 2):
        book["review"].cell(row, 4, mark)
    book.save(OUT / "review.xlsx")


def test_a_filled_sheet_settles_the_summary_and_the_report(model):
    said = run_eval("--judge none --language zh --monthly-volume 777")
    assert "Columns that are not used: owner." in said
    assert (summary()["recommendation"], summary()["provisional"]) == ("undecided", True)
    assert summary()["variants"][0]["accuracy"] == {"value": 0, "low": 0, "high": 1}
    fill_in_place()
    footnote("review out/review.xlsx --out out")
    assert (summary()["provisional"], summary()["variants"][0]["accuracy"]["value"]) == (
        False,
        0.75,
    )
    report = (OUT / "report.html").read_text("utf-8")
    assert "人工复核进行校正" in report and "777" in report


def test_a_new_run_in_the_same_folder_keeps_a_sheet_that_people_filled(model):
    run_eval("--judge none")
    fill_in_place()
    assert "kept as" in run_eval("--judge none")
    with pytest.raises(UsageError, match="not in this run's sample"):
        footnote("review out/review-earlier-1.xlsx --out out")


def test_the_same_command_with_another_judge_asks_no_question_again(model):
    model.reply = judging('{"correct": true}')
    run_eval("--judge none")
    run_eval("--judge referee")
    assert [body["model"] for body in model.bodies] == ["writer"] * 4 + ["referee"] * 4
    assert (summary()["run"]["id"], summary()["variants"][0]["accuracy"]["value"]) == (1, 1)


def test_review_names_a_folder_that_holds_no_run():
    with pytest.raises(UsageError, match=r"has no summary\.json"):
        footnote("review review.xlsx --out out")


def marks(scenario):
    return [result.blind_score for result in scenario.findings.results]


def test_a_bare_no_leaves_it_to_the_judge_whether_an_answer_declined():
    scenario = Scenario(4, {"fast": 0}, declined=2)
    items = sorted(sample_items(scenario.findings), key=lambda item: item.place)
    rows = zip([item.id for item in items], ["no", "拒答", "no", "wrong"], strict=True)
    take(scenario, as_xlsx([("id", "right"), *rows]))
    assert marks(scenario) == [Mark.WRONG, Mark.DECLINED, Mark.DECLINED, Mark.WRONG]


def test_cells_that_nobody_touched_undo_no_correction_and_a_new_sheet_can():
    scenario = Scenario(2, {"fast": 2})
    header, rows = sheet_of(scenario)
    first_upload = as_xlsx([header, *filled(rows, "yes", "yes")])
    take(scenario, first_upload)
    prefilled = review_sheet(scenario.store, scenario.findings, "en")
    scenario.store.save_blind_scores(scenario.id, {(0, 0): Mark.WRONG}, {(0, 0): Mark.RIGHT})
    for old in (prefilled, first_upload):
        assert "were not put back: 1" in take(scenario, old)
        assert marks(scenario) == [Mark.WRONG, Mark.RIGHT]
    _, sheet = next(workbook_rows(review_sheet(scenario.store, scenario.findings, "en")))
    header, *rows = (cells for _, cells in sheet)
    new = as_xlsx([header, *([*r[:3], "yes", *r[4:]] for r in rows)])
    assert "were replaced: 1." in take(scenario, new)
    assert marks(scenario) == [Mark.RIGHT, Mark.RIGHT]


def test_reviewers_get_different_answers_and_one_left_open_blocks_nobody():
    scenario = Scenario(3, {"fast": 2})

    def opened(reviewer):
        item = next_item(scenario.store, scenario.findings, reviewer)
        return item and item.place

    places = [opened(reviewer) for reviewer in "abc"]
    assert len(set(places)) == 3 and opened("b") == places[1]
    assert opened("d") == places[0]


def test_without_expected_answers_every_variants_row_has_the_same_evidence(model, tavily):
    trial = Trial(bridge_questions(1, ""), "off,fast").finish()
    _, sheet = next(workbook_rows(review_sheet(trial.store, trial.findings, "en")))
    header, first, second = (cells for _, cells in sheet)
    assert header[3] == "evidence" and "41 km" in first[3] and first[3] == second[3]
