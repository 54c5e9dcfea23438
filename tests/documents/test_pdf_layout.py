"""A PDF has only letters at positions, from which tables and the order of right-to-left text are rebuilt."""

import pytest

from tests.documents.files import chunks, notes, pdf

NAMES = ["Item", "Debit", "Credit"]
HEADER = "| Item | Debit | Credit |\n| --- | --- | --- |\n"


def grid(*rows, top=700, columns=(72, 220, 320)):
    return [
        (x, top - 16 * number, cell)
        for number, row in enumerate(rows)
        for x, cell in zip(columns, row, strict=True)
        if cell
    ]


def test_an_empty_cell_keeps_its_place(parse):
    page = [(72, 730, "Our accounts"), *grid(NAMES, ["Rent", "900", ""], ["", "", "45"]), (72, 640, "Signed")]
    document = parse("a.pdf", pdf(page))
    assert document.text == f"Our accounts\n\n{HEADER}| Rent | 900 |  |\n|  |  | 45 |\n\nSigned"
    assert document.notes == ()


def test_numbers_on_the_right_belong_to_names_on_the_left(parse):
    page = grid(NAMES) + grid(["Rent", "900", ""], ["Refund", "", "45"], top=684, columns=(72, 285, 390))
    assert parse("a.pdf", pdf(page)).text == f"{HEADER}| Rent | 900 |  |\n| Refund |  | 45 |"


def test_a_cell_that_wraps_is_one_cell(parse):
    page = [*grid(NAMES), (72, 684, "Refund of the"), (72, 670, "deposit"), (320, 684, "45")]
    assert parse("a.pdf", pdf(page)).text == f"{HEADER}| Refund of the deposit |  | 45 |"


def test_a_second_table_has_its_own_columns(parse):
    second = grid(["Role", "Read", "Write"], ["Editor", "", "X"], top=630, columns=(72, 150, 240))
    text = parse("a.pdf", pdf([*grid(NAMES, ["Rent", "900", ""]), (72, 655, "Rights"), *second])).text
    assert text.endswith("Rights\n\n| Role | Read | Write |\n| --- | --- | --- |\n| Editor |  | X |")


def test_each_passage_of_a_long_table_has_its_header_and_a_later_page_is_given_none(parse):
    rows = [[f"Invoice of week {week}, as sent", "", "45"] for week in range(40)]
    columns = (72, 300, 400)
    pages = grid(NAMES, *rows, columns=columns), grid(["Fee", "5", "6"], rows[0], columns=columns)
    *first_page, later_page = (text for _, text in chunks(parse("a.pdf", pdf(*pages))))
    assert len(first_page) > 1
    assert all(text.startswith(HEADER) for text in first_page)
    assert later_page == "| Fee | 5 | 6 |\n| Invoice of week 0, as sent |  | 45 |"


def test_a_value_that_lies_across_columns_gets_a_note(parse):
    page = grid(NAMES, ["Rent", "900", "1"], ["Fee", "5", "2"], ["Tax", "to be settled in the spring", ""])
    document = parse("a.pdf", pdf("Cover", page))
    assert notes(document) == ["table_columns"]
    assert document.notes[0].params == {"pages": "2"}


def test_a_list_is_no_table(parse):
    page = grid(["1.", "Book the train"], ["2.", "Keep the receipt"], columns=(72, 100))
    assert parse("a.pdf", pdf(page)).text == "1. Book the train\n2. Keep the receipt"


@pytest.mark.parametrize(
    ("drawn", "ligature", "text"),
    [
        ("mXs", "لا", "سلام"),
        ("mXs", "\ufefb", "سلام"),
        ("mXs", "لم", "سلمم"),
        ("ms 25 X", "لا", "لا 25 سم"),
        ("mXs GO UP mXs", "لا", "سلام GO UP سلام"),
        ("THE WORD mXs IS OLD", "لا", "THE WORD سلام IS OLD"),
        ("(mXs) ms", "لا", "سم (سلام)"),
        (")mXs( ms", "لا", "سم (سلام)"),
    ],
)
def test_arabic_comes_in_the_order_in_which_it_is_read(parse, drawn, ligature, text):
    drawn = drawn.replace("(", "\\(").replace(")", "\\)")
    assert parse("a.pdf", pdf(drawn, letters={"s": "س", "m": "م", "X": ligature})).text == text


def test_a_character_beyond_utf16s_first_plane_is_kept_and_shifts_no_column(parse):
    page = grid(NAMES, ["X X X", "", "45"])
    assert parse("a.pdf", pdf(page, letters={"X": "𠮷"})).text == f"{HEADER}| 𠮷 𠮷 𠮷 |  | 45 |"
