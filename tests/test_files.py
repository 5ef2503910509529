"""Word, Excel, PowerPoint, PDF and CSV files, as people save them."""

import io
import re
import subprocess
import sys
import zipfile
from datetime import date, time, timedelta

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from services.reading.cells import as_shown
from services.reading.files import read_document
from services.reading.problems import ReadError
from tests.fakes.documents import pdf, saved, word, workbook

TABLE = "| City | Limit |\n| --- | --- |\n| 北京 | 1,500 |\n| Paris | 150 |"


def test_a_word_document_keeps_its_headings_tables_and_footer():
    document = docx.Document()
    document.add_heading("Hotels", 2)
    table = document.add_table(3, 2)
    for cell, text in zip(
        table._cells, ["Region", "City", "Asia", "北京", "", "上海"], strict=True
    ):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    document.sections[0].footer.paragraphs[0].text = "Valid from May."
    page = read_document("Travel.DOCX", saved(document))
    assert page.title == "Travel"
    assert page.text == (
        "## Hotels\n\n| Region | City |\n| --- | --- |\n| Asia | 北京 |\n| Asia | 上海 |\n\n"
        "Valid from May."
    )


def test_tracked_changes_read_as_accepted_and_hidden_text_stays_hidden():
    document = docx.Document()
    paragraph = document.add_paragraph("The limit is ")
    for change in (
        f"<w:del {nsdecls('w')}><w:r><w:delText>100</w:delText></w:r></w:del>",
        f"<w:ins {nsdecls('w')}><w:r><w:t>150</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change))
    paragraph.add_run(" or more").font.hidden = True
    assert read_document("a.docx", saved(document)).text == "The limit is 150"


def numbered(levels, items, changes=""):
    """A Word file with one list. A level is a format and a pattern; an item, a list and a depth."""
    document, w = docx.Document(), nsdecls("w")
    rules = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for depth, (style, pattern) in enumerate(levels)
    )
    numbering = document.part.numbering_part.element
    numbering.insert(
        0, parse_xml(f'<w:abstractNum {w} w:abstractNumId="90">{rules}</w:abstractNum>')
    )
    for name, change in (90, ""), (91, changes):
        used = f'<w:num {w} w:numId="{name}"><w:abstractNumId w:val="90"/>{change}</w:num>'
        numbering.append(parse_xml(used))
    for name, depth in items:
        place = f'<w:numPr {w}><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>'
        document.add_paragraph("x")._p.get_or_add_pPr().append(parse_xml(place))
    return read_document("a.docx", saved(document)).text.removesuffix(" x").split(" x\n\n")


@pytest.mark.parametrize(
    ("style", "labels"),
    [
        (
            "chineseCounting",
            {3: "三", 10: "十", 14: "十四", 20: "二十", 101: "一百零一", 110: "一百一十"},
        ),
        ("upperRoman", {4: "IV", 49: "XLIX"}),
        ("lowerLetter", {2: "b", 28: "bb"}),
        ("decimalEnclosedCircleChinese", {3: "③", 21: "21"}),
    ],
)
def test_word_items_have_the_numbers_that_word_shows(style, labels):
    shown = numbered([(style, "第%1条")], [(90, 0)] * 110)
    assert {n: shown[n - 1] for n in labels} == {n: f"第{v}条" for n, v in labels.items()}


def test_word_levels_count_within_their_parent_and_a_list_can_start_again():
    levels = [("decimal", "Article %1"), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
    items = [
        (90, 0),
        (90, 1),
        (90, 2),
        (90, 2),
        (90, 1),
        (90, 2),
        (90, 0),
        (90, 1),
        (91, 0),
        (91, 0),
    ]
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    assert ", ".join(numbered(levels, items, again)) == (
        "Article 1, 1.1, (a), (b), 1.2, (a), Article 2, 2.1, Article 7, Article 8"
    )


def test_word_styles_number_their_paragraphs_and_superscripts_stay_raised():
    document = docx.Document()
    for base, power in ("10", "5"), ("10", "-3"), ("21", "st"), ("2", "n"):
        paragraph = document.add_paragraph(base, "List Number")
        paragraph.add_run(power).font.superscript = True
    document.add_paragraph("Last", "List Bullet")
    text = read_document("a.docx", saved(document)).text
    assert text.split("\n\n") == ["1. 10⁵", "2. 10⁻³", "3. 21st", "4. 2^n", "- Last"]


def test_a_word_file_in_strict_format_is_read():
    usual, buffer = zipfile.ZipFile(io.BytesIO(word("Strictly so."))), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as strict:
        for name in usual.namelist():
            names = rb"schemas.openxmlformats.org/(wordprocessingml|officeDocument)/2006"
            strict.writestr(name, re.sub(names, rb"purl.oclc.org/ooxml/\1", usual.read(name)))
    assert read_document("a.docx", buffer.getvalue()).text == "Strictly so."


def test_a_cell_merged_across_stands_under_each_of_its_columns():
    rows = [["Plan", "Monthly", "Yearly"], ["Charity", "Free", ""]]
    book, document, deck = workbook([["Title"], *rows]), docx.Document(), pptx.Presentation()
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B3:C3")
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for table in document.add_table(2, 3), shapes.add_table(2, 3, 0, 0, 9, 9).table:
        for place, text in enumerate([*rows[0], *rows[1]]):
            table.cell(*divmod(place, 3)).text = text
        table.cell(1, 1).merge(table.cell(1, 2))
    html = b"<table><tr><th>Plan<th>Monthly<th>Yearly<tr><td>Charity<td colspan=2>Free</table>"
    files = {
        "a.xlsx": saved(book),
        "a.docx": saved(document),
        "a.pptx": saved(deck),
        "a.html": html,
    }
    for name, body in files.items():
        text = read_document(name, body).text
        assert "| Charity | Free | Free |" in text
        assert "Title | Title" not in text


def test_labels_merged_over_a_header_do_not_take_its_place():
    book = workbook([["Who", "", "Pay", ""], ["Name", "Team", "May", "June"], ["Bo", "A", 1, 2]])
    for cells in "A1:B1", "C1:D1":
        book.active.merge_cells(cells)
    assert (
        "Who Pay\n\n| Name | Team | May | June |\n| ---"
        in read_document("a.xlsx", saved(book)).text
    )


def test_a_small_word_file_cannot_unfold_into_a_huge_table():
    document = docx.Document()
    cell = '<w:tc><w:tcPr><w:gridSpan w:val="63"/></w:tcPr><w:p/></w:tc>'
    table = f"<w:tbl {nsdecls('w')}>{f'<w:tr>{cell * 50}</w:tr>' * 200}</w:tbl>"
    document.element.body.insert(0, parse_xml(table))
    with pytest.raises(ReadError, match="more than 500,000 cells"):
        read_document("a.docx", saved(document))


def test_a_pdf_keeps_its_columns_and_is_named_by_its_file():
    rows = [("Desk", "Mon", "Tue", "Wed"), ("Front", "8", "", ""), ("Stores", "", "", "6")]
    cells = (
        f"{50 + 80 * x} {700 - 20 * y} 80 20 re S "
        f"BT /F1 10 Tf {55 + 80 * x} {706 - 20 * y} Td ({text}) Tj ET"
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    )
    page = read_document("rota.pdf", pdf(" ".join(cells).encode()))
    assert (page.title, page.text.splitlines()[-1]) == ("rota", "| Stores |  |  | 6 |")


def test_a_filled_in_form_keeps_each_value_beside_its_label():
    drawn = [
        (50, 700, "Purpose:"),
        (50, 660, "Amount claimed:"),
        (150, 700, "Train"),
        (150, 660, "284.50"),
    ]
    page = " ".join(f"BT /F1 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in drawn)
    assert "Amount claimed: 284.50" in read_document("a.pdf", pdf(page.encode())).text


def test_chinese_in_a_pdf_reads_whole_though_spaced_out_or_mapped_to_radicals():
    glyphs = dict(zip("abcdef", "\u2ecb\u2ed4押\u2fa6三百", strict=True))
    page = b"BT /F1 10 Tf 3 Tc 50 700 Td (abcdef) Tj ET"
    assert read_document("a.pdf", pdf(page, glyphs=glyphs)).text == "车门押金三百"


def test_a_pdf_marks_its_pages_and_counts_scans_but_not_blank_pages():
    text = read_document("a.pdf", pdf("One.", None, "", "Four.", None)).text
    assert text.split("\n\n") == [
        "--- 2 of 5 pages are pictures, and were not read ---",
        *("--- Page 1 ---", "One.", "--- Page 4 ---", "Four."),
    ]


def test_a_pdf_is_read_past_its_thousandth_page():
    assert read_document("a.pdf", pdf(*["Text."] * 1000, "The end.")).text.endswith("The end.")


def test_slides_keep_their_titles_tables_charts_groups_and_notes():
    deck = pptx.Presentation()
    slide, hidden = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    slide.shapes.title.text, hidden.shapes.title.text = "Sales", "Draft"
    hidden.element.set("show", "0")
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Up again."
    table = slide.shapes.add_table(2, 2, 0, 0, 9, 9).table
    for cell, text in zip(table.iter_cells(), ["City", "Units", "Paris", "7"], strict=True):
        cell.text = text
    figures = CategoryChartData()
    figures.categories = ["Q1", "Q2"]
    figures.add_series("Tea", [1.5, 2])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    slide.notes_slide.notes_text_frame.text = "Mention the strike."
    assert read_document("a.pptx", saved(deck)).text.split("\n\n") == [
        "## 1. Sales",
        "Up again.",
        "| City | Units |\n| --- | --- |\n| Paris | 7 |",
        "|  | Q1 | Q2 |\n| --- | --- | --- |\n| Tea | 1.5 | 2 |",
        "Mention the strike.",
    ]


def test_a_sheet_keeps_its_name_header_and_merged_cells():
    rows = [
        ["Price list"],
        [],
        ["Region", "City", "Tax"],
        ["Asia", "北京", 0.06],
        [None, "上海", 0],
    ]
    book = workbook(rows)
    book.active.merge_cells("A4:A5")
    book.active["C4"].number_format = "0%"
    book.active["C1048576"].number_format = "0%"  # a stray format, far below the table
    book.create_sheet("Salaries").append(["secret"])
    book["Salaries"].sheet_state = "hidden"
    assert read_document("a.xlsx", saved(book)).text == (
        "## Prices\n\nPrice list\n\n| Region | City | Tax |\n| --- | --- | --- |\n"
        "| Asia | 北京 | 6% |\n| Asia | 上海 | 0 |"
    )


def test_a_formula_that_was_never_calculated_is_shown_and_not_left_blank():
    book = workbook([["Item", "Cost"], ["Total", "=1+2"]])
    assert "| Total | =1+2 |" in read_document("a.xlsx", saved(book)).text


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (13800138000, "General", "13800138000"),
        (0.1255, "0.0%", "12.6%"),
        (1234.5, '"¥"#,##0.00', "¥1,234.50"),
        (-1234.5, "#,##0.00\\ [$€-407]", "-1,234.50 €"),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)"),
        (-5, "0;[Red]0", "-5"),
        (2500000, '0.0,,"M"', "2.5M"),
        (42, "00000", "00042"),
        (1.5, "# ?/?", "1.5"),
        (12345, "0.00E+00", "12345"),
        (7, "@", "7"),
        (True, "General", "TRUE"),
        (date(2026, 3, 4), "mm-dd-yy", "2026-03-04"),
        (date(2026, 3, 1), 'yyyy"年"m"月"', "2026-03"),
        (date(2026, 3, 4), "d-mmm", "March 4"),
        (time(9, 30), "h:mm", "09:30"),
        (timedelta(hours=30), "[h]:mm:ss", "30:00:00"),
    ],
)
def test_a_cell_reads_as_people_see_it(value, number_format, shown):
    assert as_shown(value, number_format) == shown


@pytest.mark.parametrize(
    "body",
    [
        'City,Limit\n北京,"1,500"\nParis,150'.encode("utf-8-sig"),
        "City;Limit;;\r\n\r\n北京;1,500;;\r\nParis;150;;\r\n".encode(),
        "City\tLimit\r北京\t1,500\rParis\t150".encode("utf-16"),
        "sep=|\nCity|Limit\n北京|1,500\nParis|150".encode("gbk"),
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(body):
    assert read_document("a.csv", body).text == TABLE


def packed(name, content):
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.doc", bytes, "save it as docx"),
        ("a.png", bytes, "type of file is not supported"),
        ("~$a.docx", bytes, "type of file is not supported"),
        ("a.xlsx", lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "locked with a password"),
        ("a.pptx", lambda: word("Not slides."), "damaged"),
        ("a.docx", lambda: word("Cut off.")[:2000], "damaged"),
        ("a.pdf", lambda: b"%PDF-junk", "save a copy"),
        ("a.docx", word, "no text"),
        ("a.csv", lambda: word("Not text."), "not text"),
        ("a.csv", lambda: b'a,b\n1,"open\n2,x\n3,y\n', "line 2"),
        ("a.csv", lambda: b"1,2\n" * 1_000_000, "more than 50,000 rows"),
        ("a.xlsx", lambda: packed("xl/worksheets/a.xml", b"</c></row>" * 10**6), "50,000 rows"),
        ("a.docx", lambda: packed("word/document.xml", bytes(51 * 2**20)), "more than 50 MB"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(name, make, cause):
    with pytest.raises(ReadError, match=cause) as refused:
        read_document(name, make())
    assert name in refused.value.text


def test_a_program_that_exits_while_a_worker_starts_prints_nothing():
    code = (
        "import atexit, multiprocessing, time; atexit.register(time.sleep, 0.2)\n"
        "from services.reading.formats.workers import PAGES; PAGES.prepare()\n"
        "while not multiprocessing.active_children(): time.sleep(0.01)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, "")
