"""Workbooks and presentations, and archives that unpack to far more than they weigh."""

import re
from datetime import date, datetime
from io import BytesIO

import pytest
import xlsxwriter
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.formula import ArrayFormula
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml import parse_xml

from mcp_hub_mcp.documents.formats import xlsx
from mcp_hub_mcp.messages import Message
from tests.documents.files import NAMESPACES, docx, notes, paragraph, presentation, rewritten, saved, workbook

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
    assert notes(document) == ["hidden_sheets"]


GROUPED = "Team: Web; Plan Hours: 10; Plan Cost: 700; Actual Hours: 12; Actual Cost: 840"
WEB = ["Web", 10, 700, 12, 840]


@pytest.mark.parametrize(
    ("rows", "merged", "last_line"),
    [
        ([[None, "Plan", None, "Actual"], ["Team", *["Hours", "Cost"] * 2], WEB], "B1:C1 D1:E1", GROUPED),
        ([["Team", "Plan", None, "Actual"], [None, *["Hours", "Cost"] * 2], WEB], "B1:C1 D1:E1", GROUPED),
        ([["Team", "Plan", None, "Actual"], [None, *["Hours", "Cost"] * 2], WEB], "", GROUPED),
        (
            [["Budget"], ["Team", "Plan", None, "Actual"], [None, *["Hours", "Cost"] * 2], WEB],
            "A1:E1 A2:A3 B2:C2 D2:E2",
            GROUPED,
        ),
        (
            [["팀", 2026], [None, "상반기", None, "하반기"], [None, *["계획", "실적"] * 2], WEB],
            "A1:A3 B1:E1 B2:C2 D2:E2",
            "팀: Web; 2026 상반기 계획: 10; 2026 상반기 실적: 700; 2026 하반기 계획: 12; 2026 하반기 실적: 840",
        ),
        (
            [["Name", "Team", "Month"], [None, None, 1, 2], ["Ann", "Web", 5, 6]],
            "A1:A2 B1:B2 C1:D1",
            "Name: Ann; Team: Web; Month 1: 5; Month 2: 6",
        ),
        (
            [["Staff"], ["Name", "Team", "Role"], ["Ann", "Web", "Lead"]],
            "A1:B1",
            "Name: Ann; Team: Web; Role: Lead",
        ),
        (
            [["Name", None, "Role"], ["Ann", "Lee", "Lead"], ["Bo", "Kim", "Dev"]],
            "A1:B1",
            "Name: Bo; Name: Kim; Role: Dev",
        ),
        (
            [["Item", "Money"], ["Part", "Net", "Tax"], ["nut", 5, 1]],
            "B1:C1",
            "Item Part: nut; Money Net: 5; Money Tax: 1",
        ),
        (
            [[None, "Plan", None, "Actual"], ["Month", 1, 2, 1, 2], WEB],
            "B1:C1 D1:E1",
            "Month: Web; Plan 1: 10; Plan 2: 700; Actual 1: 12; Actual 2: 840",
        ),
        (
            [["Price", None, "Item"], ["Net", "Gross"], [3, 4, "Tea"]],
            "A1:B1 C1:C2",
            "Price Net: 3; Price Gross: 4; Item: Tea",
        ),
        ([["Read this first"], ["Prices are net"]], "", "Prices are net"),
        ([["Plan", "Region"], ["Gold", "EU"], [None, "US"]], "A2:A3", "Plan: Gold; Region: US"),
        ([["Desk", "Sat", "Sun"], ["A", 1, 2], ["B", "closed"]], "B3:C3", "Desk: B; Sat / Sun: closed"),
    ],
)
def test_a_merged_cell_counts_for_every_row_and_column_that_it_covers(parse, rows, merged, last_line):
    book = workbook(S=rows)
    for cells in merged.split():
        book["S"].merge_cells(cells)
    assert parse("a.xlsx", saved(book)).text.splitlines()[-1] == last_line


def test_a_cell_keeps_what_its_font_says(parse):
    book = workbook(S=[["Done", "Was", "Now"], ["ü", 100, 90]])
    book["S"]["A2"].font, book["S"]["B2"].font = Font(name="Wingdings"), Font(strike=True)
    assert parse("a.xlsx", saved(book)).text == "# S\n\nDone: ✓; Was: ~~100~~; Now: 90"


def test_a_part_of_a_cell_keeps_what_its_font_says(parse):
    file = BytesIO()
    with xlsxwriter.Workbook(file) as book:
        raised, struck = book.add_format({"font_script": 1}), book.add_format({"font_strikeout": True})
        book.add_worksheet("S").write_rich_string("A1", struck, "500", " 10", raised, "6")
    assert parse("a.xlsx", file.getvalue()).text == "# S\n\n~~500~~ 10^6"


@pytest.mark.parametrize(
    ("bold", "text"),
    [("A1 A2", "Owner; Kim\nTeam; Sales"), ("A1 B1 A2", "Owner: Team; Kim: Sales")],
    ids=["form", "table"],
)
def test_a_forms_first_line_is_no_header(parse, bold, text):
    book = workbook(S=[["Owner", "Kim"], ["Team", "Sales"]])
    for cell in bold.split():
        book["S"][cell].font = Font(bold=True)
    assert parse("a.xlsx", saved(book)).text == f"# S\n\n{text}"


@pytest.mark.parametrize(
    ("rows", "last_line"),
    [
        ([["Owner", "Kim"], ["Team", "Sales"]], "Team; Sales"),
        ([["Project", "Apollo"], ["Owner", "Kim"], ["Budget", 900]], "Budget; 900"),
        ([["Project", "Apollo"], ["Start", "2026-03-01"], ["Budget", 900]], "Budget; 900"),
        (
            [["Owner", "Kim", "Team", "Web"], ["Age", 3, "City", "Oslo"], ["Role", "Lead", "Desk", 7]],
            "Role; Lead; Desk; 7",
        ),
        ([["Part", "Price"], ["Bolt", 15], ["Nut", 2]], "Part: Nut; Price: 2"),
        ([["Name", "Team"], ["Ann", "Web"], ["Bob", "Web"]], "Name: Bob; Team: Web"),
        ([["name", "role"], ["Ann", "Lead"]], "name: Ann; role: Lead"),
    ],
)
def test_a_first_row_with_no_style_is_a_header_only_if_the_values_show_it(parse, rows, last_line):
    assert parse("a.xlsx", saved(workbook(S=rows))).text.splitlines()[-1] == last_line


def test_a_filter_shows_a_header_that_has_no_style(parse):
    book = workbook(S=[["Name", "Role"], ["Ann", "Lead"]])
    book["S"].auto_filter.ref = "A1:B2"
    assert parse("a.xlsx", saved(book)).text.endswith("Name: Ann; Role: Lead")


def test_a_workbook_names_what_is_not_in_its_cells(parse):
    book = workbook(S=[["Name", "Sum"], ["a", ArrayFormula("B2", "=SUM(C1:C2*2)")]])
    book["S"]["A2"].comment = Comment("Ask legal", "Ann")
    book["S"].add_chart(BarChart())
    document = parse("a.xlsx", saved(book))
    assert document.text.endswith("Name: a; Sum: =SUM(C1:C2*2)")
    assert notes(document) == ["comments", "charts"]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.07, "0%", "7%"),
        (7, '0"%"', "7%"),
        (5000, '#,##0"원"', "5000원"),
        (2.5, '0.0\\ "kg";[Red]-0.0', "2.5 kg"),
        (9, "[$CHF-807] #,##0.00", "CHF 9"),
        (5000, '0,"K"', "5000"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, "#,##0.00 [$€-407]", "1234.5 €"),
        (5, "[$R$-416]#,##0", "R$5"),
        (5, '_-* #,##0\\ "zł"_-;\\-* #,##0', "5 zł"),
        (-5, '_($* #,##0_);_($* \\(#,##0\\);_($* "-"_)', "$-5"),
        (0, '_($* #,##0_);_($* \\(#,##0\\);_($* "-"_)', "0"),
        (-5, '0" Dr";0" Cr"', "-5 Cr"),
        (12, "[Red]0\\%", "12%"),
        (5000, "#,##0\\원", "5000원"),
        (5, '[>=1000]0,"K";0" m"', "5 m"),
        (0, '"Yes";;"No"', "No"),
        (42, '"INV-"0000', "INV-0042"),
        (1012345678, "000\\-0000\\-0000", "010-1234-5678"),
        (1.5, "[h]:mm", "36:00:00"),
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
    assert notes(document) == ["hidden_slides"]


def test_a_slide_keeps_its_numbers_equations_and_smartart(parse):
    deck = presentation(("Steps", ""))
    slide = deck.slides[0]
    points = f"<dgm:dataModel {NAMESPACES}><a:p><a:r><a:t>Review</a:t></a:r></a:p></dgm:dataModel>"
    diagram = Part(PackURI("/ppt/diagrams/data1.xml"), "application/xml", deck.part.package, points.encode())
    link = slide.part.relate_to(diagram, RELATIONSHIP_TYPE.DIAGRAM_DATA)
    item = (
        '<a:p><a:pPr><a:buAutoNum type="alphaLcParenR" startAt="2"/></a:pPr><a:r><a:t>10</a:t></a:r>{}</a:p>'
    )
    shape = "<p:sp><p:txBody>{}</p:txBody></p:sp>".format(
        item.format('<a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>')
        + item.format("<a14:m><m:oMath><m:r><m:t>n=2</m:t></m:r></m:oMath></a14:m>")
        + item.replace("alphaLcParenR", "arabicPeriod").format("")
        + '<a:p><a:pPr><a:buFont typeface="Wingdings"/><a:buChar char="þ"/></a:pPr><a:r><a:t>Done</a:t></a:r></a:p>'
    )
    for markup in (
        f"<mc:AlternateContent {NAMESPACES}><mc:Choice>{shape}</mc:Choice><mc:Fallback>{shape}</mc:Fallback>"
        "</mc:AlternateContent>",
        f'<p:graphicFrame {NAMESPACES}><dgm:relIds r:dm="{link}"/></p:graphicFrame>',
    ):
        slide.shapes.element.append(parse_xml(markup))
    assert parse("a.pptx", saved(deck)).text == "# Steps\n\nb) 10^6\nc) 10$n=2$\n2. 10\n☑ Done\n\nReview"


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
