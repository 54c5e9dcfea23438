"""Workbooks and presentations, and archives that unpack to far more than they weigh."""

import re
from datetime import date, datetime

import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from mcp_hub_mcp.documents.formats import xlsx
from mcp_hub_mcp.messages import Message
from tests.documents.files import docx, paragraph, presentation, rewritten, saved, workbook

SHEET = "xl/worksheets/sheet1.xml"
BOX = (0, 0, 3_000_000, 1_000_000)


def test_each_visible_sheet_is_cited_by_its_name_and_row_numbers(parse):
    hotels = [
        ["Travel caps"],
        [],
        ["City", "Cap"],
        ["Oslo", 210],
        ["Rome", 150],
        [],
        ["Meal", "Cap"],
        ["Tea", 5],
    ]
    book = workbook(
        Hotels=hotels, Empty=[], Pay=[["Ann", 1]], 부품=[[None, "Part", "Stock"], [None, "bolt", 0]]
    )
    book["Pay"].sheet_state = "hidden"
    document = parse("a.xlsx", saved(book))
    assert [(chunk.sheet, chunk.heading, document.text_of(chunk)) for chunk in document.chunks] == [
        ("Hotels", "", "# Hotels\n\nTravel caps"),
        ("Hotels", "Rows 4-5", "City: Oslo; Cap: 210\nCity: Rome; Cap: 150"),
        ("Hotels", "Row 8", "Meal: Tea; Cap: 5"),
        ("부품", "Row 2", "# 부품\n\nPart: bolt; Stock: 0"),
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.07, "0%", "7%"),
        (7, '0"%"', "7"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, "#,##0.00 [$€-407]", "€1234.5"),
        (1234, "[$-409]#,##0", "1234"),
        (501, "00000", "00501"),
        (date(2026, 3, 2), "dd/mm/yy", "2026-03-02"),
        (datetime.fromisoformat("2026-03-02 09:30"), "d/m/yy h:mm", "2026-03-02 09:30:00"),
        (False, "General", "FALSE"),
        ("two\nlines", "General", "two lines"),
        ("=1+1", "General", "=1+1"),  # no program has calculated it
    ],
)
def test_a_cell_reads_as_what_it_means(parse, value, number_format, text):
    book = workbook(S=[["Name", "Value"], ["a", value]])
    book["S"]["B2"].number_format = number_format
    assert parse("a.xlsx", saved(book)).text == f"# S\n\nName: a; Value: {text}"


def test_a_formula_gives_its_saved_result_and_a_wrong_declared_size_loses_nothing(parse):
    def as_excel_saves_it(xml):
        return re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", xml).replace(b'ref="A1:B2"', b'ref="A1"')

    data = rewritten(saved(workbook(S=[["Name", "Sum"], ["a", "=1+1"]])), SHEET, as_excel_saves_it)
    assert parse("a.xlsx", data).text == "# S\n\nName: a; Sum: 2"


def test_a_sheet_that_is_huge_but_nearly_empty_is_refused_at_the_limit(parse, monkeypatch):
    monkeypatch.setattr(xlsx, "_MAX_CELLS", 50_000)
    far_right = saved(workbook(S=[{"XFD": 1}] * 4))
    far_down = rewritten(
        saved(workbook(S=[[1]])), SHEET, lambda xml: xml.replace(b'r="1"', b'r="999999999999"')
    )
    for data in (far_right, far_down):
        assert parse("a.xlsx", data).reason == Message("skipped.too_many_cells", limit=50_000)


def test_each_visible_slide_is_cited_by_its_number_and_title(parse):
    deck = presentation(("Roadmap", "Ship in May\vor June"), ("Draft", "Not shown"), ("Costs", ""))
    first, hidden, last = deck.slides
    first.notes_slide.notes_text_frame.text = "Ask legal first."
    first.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "In a group"
    hidden.element.set("show", "0")
    table = last.shapes.add_table(3, 2, *BOX).table
    for cell, text in zip(table.iter_cells(), ["Plan", "Region", "Gold", "EU", "", "US"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    sales = CategoryChartData()
    sales.categories = ["Q1", "Q2"]
    sales.add_series("Sales", [10, 12.5])
    last.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *BOX, sales)

    document = parse("a.pptx", saved(deck))
    rows = "| Plan | Region |\n| --- | --- |\n| Gold | EU |\n| Gold | US |"
    assert [(chunk.slide, chunk.heading, document.text_of(chunk)) for chunk in document.chunks] == [
        (1, "Roadmap", "# Roadmap\n\nShip in May\nor June\n\nIn a group\n\nNotes: Ask legal first."),
        (3, "Costs", f"# Costs\n\n{rows}\n\nSales: Q1: 10; Q2: 12.5"),
    ]


@pytest.mark.parametrize("suffix", ["docx", "xlsx", "pptx"])
def test_only_text_parts_are_unpacked_and_only_up_to_the_limit(parse, suffix):
    data = {
        "docx": lambda: docx(paragraph("alpaca")),
        "xlsx": lambda: saved(workbook(S=[["alpaca"]])),
        "pptx": lambda: saved(presentation(("", "alpaca"))),
    }[suffix]()
    assert "alpaca" in parse(f"a.{suffix}", rewritten(data, "media/a.png", lambda _: bytes(51_000_000))).text
    bomb = rewritten(data, "x/media/a.xml", lambda _: bytes(51_000_000))
    assert parse(f"a.{suffix}", bomb).reason == Message("skipped.too_large_unpacked", limit=50)
