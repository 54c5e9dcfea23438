"""CSV files as people save them. Sheets share the rules for titles, headers and further tables."""

import pytest

from tests.documents.files import chunks


@pytest.mark.parametrize(
    "text",
    [
        'Part,Price,Note\nbolt,"1,5",a; b\nnut,2,\n',
        'Part;Price;Note\r\nbolt;1,5;"a; b"\r\n;;\r\nnut;2;\r\n',
        'sep=;\nPart;Price;Note\nbolt;1,5;"a;\nb"\nnut;2',
        "Part\tPrice\tNote\n\nbolt\t1,5\ta; b\nnut\t2\t\n",
        "Part | Price | Note\nbolt | 1,5 | a; b\nnut | 2 |\n",
        'Stock report,,\nExported,2024-01-31,\nWhat,,Remarks\nPart,Price,Note\nbolt,"1,5",a; b\nnut,2,\n',
    ],
)
def test_csv_rows_name_their_columns_whatever_the_dialect(parse, text):
    rows = "Part: bolt; Price: 1,5; Note: a; b\nPart: nut; Price: 2"
    assert chunks(parse("a.csv", text))[-1] == ("Rows 1-2", rows)


def test_csv_without_a_header_is_not_given_one(parse):
    assert parse("a.csv", "bolt,15\nnut,2\n").text == "bolt; 15\nnut; 2"
    assert parse("a.csv", ",2023,2024\nbolt,15,16\n").text == "bolt; 2023: 15; 2024: 16"


def test_dates_name_columns_unless_they_fill_them(parse):
    assert parse("a.csv", "team,2024-01,2/2024\nops,15,16\n").text == "team: ops; 2024-01: 15; 2/2024: 16"
    assert parse("a.csv", "ops,2024-01-05\nweb,2024-02-07\n").text == "ops; 2024-01-05\nweb; 2024-02-07"


def test_a_stray_quote_spoils_no_other_row(parse):
    text = 'Part\tSize\tStock\nbolt\t"3/4 in\t6\nnut\t"a\nb"\t2\npin\t"c" \t1\nrod\t"open\t0\nlast\td\t3'
    assert parse("a.tsv", text).text.splitlines() == [
        'Part: bolt; Size: "3/4 in; Stock: 6',
        "Part: nut; Size: a b; Stock: 2",
        "Part: pin; Size: c; Stock: 1",
        'Part: rod; Size: "open; Stock: 0',
        "Part: last; Size: d; Stock: 3",
    ]


def test_a_long_csv_is_cut_between_rows(parse):
    pieces = chunks(parse("a.csv", "Part,Price\n" + "".join(f"p{row},{row}\n" for row in range(1, 301))))
    assert len(pieces) > 3
    for heading, text in pieces:
        first, last = map(int, heading.removeprefix("Rows ").split("-"))
        assert text.splitlines() == [f"Part: p{row}; Price: {row}" for row in range(first, last + 1)]


PARTS = "Part,Price\nbolt,15\nnut,2\n"
PARTS_READ = ["Part: bolt; Price: 15", "Part: nut; Price: 2"]
STAFF = "name,role\nAnn,Developer\nBob,Tester\n"
STAFF_READ = ["name: Ann; role: Developer", "name: Bob; role: Tester"]


def lines(document):
    return [line for line in document.text.splitlines() if line]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PARTS + "\nCity,Cap\nOslo,210\n", [*PARTS_READ, "City: Oslo; Cap: 210"]),
        (PARTS + ",\n,\nCity,Country\nOslo,Norway\n", [*PARTS_READ, "City: Oslo; Country: Norway"]),
        (
            PARTS + "\nHotels\n\nCity,Cap,Tax\nOslo,210,9\n",
            [*PARTS_READ, "Hotels", "City: Oslo; Cap: 210; Tax: 9"],
        ),
        (PARTS + "\nPrice,Part\n7,pin\n", [*PARTS_READ, "Price: 7; Part: pin"]),
        (PARTS + "\nPart,Price\npin,7\n", [*PARTS_READ, "Part: pin; Price: 7"]),
        (STAFF + "\ncity,country\nOslo,Norway\n", [*STAFF_READ, "city: Oslo; country: Norway"]),
        (STAFF + "\nCity,Cap\nOslo,210\n", [*STAFF_READ, "City: Oslo; Cap: 210"]),
        (
            "Name,Role,Team\nAnn,Lead,Web\n\nCity,Country\nOslo,Norway\n\nTool,Seats\nWiki,40\n",
            ["Name: Ann; Role: Lead; Team: Web", "City: Oslo; Country: Norway", "Tool: Wiki; Seats: 40"],
        ),
        ("Report:,Stock\nBy:,Ann\n\n" + PARTS, ["Report:; Stock", "By:; Ann", *PARTS_READ]),
    ],
)
def test_a_further_table_has_its_own_labels(parse, text, expected):
    assert lines(parse("a.csv", text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PARTS + "\npin,7\nrod,9\n", [*PARTS_READ, "Part: pin; Price: 7", "Part: rod; Price: 9"]),
        (PARTS + "\npin,TBD\nrod,9\n", [*PARTS_READ, "Part: pin; Price: TBD", "Part: rod; Price: 9"]),
        (STAFF + "\nCy,Writer\nDi,Lead\n", [*STAFF_READ, "name: Cy; role: Writer", "name: Di; role: Lead"]),
        (STAFF.replace("\n", "\n\n") + "Cy,Writer", [*STAFF_READ, "name: Cy; role: Writer"]),
    ],
)
def test_an_empty_row_between_records_changes_nothing(parse, text, expected):
    assert lines(parse("a.csv", text)) == expected


def test_rows_that_may_be_either_get_no_labels_rather_than_wrong_ones(parse):
    text = "Name,Role\nAnn,Lead\n\nCity,Country\nOslo,Norway\n"
    assert lines(parse("a.csv", text)) == ["Name: Ann; Role: Lead", "City; Country", "Oslo; Norway"]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("others", [["Ann,Lead", "Bob,Tester"], ["Ann,1"], ["Ann,1"] * 30])
def test_a_row_with_extra_cells_costs_no_row_its_labels(parse, place, others):
    rows = [*others[:place], "Cy,Writer,on leave,until May", *others[place:]]
    expected = ["Name: " + row.replace(",", "; Role: ", 1).replace(",", "; ") for row in rows]
    assert lines(parse("a.csv", "\n".join(["Name,Role", *rows]))) == expected


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Name,Tags (a;b)\nbolt,x;y\nnut,z;w\n", "Name: bolt; Tags (a;b): x;y"),
        ("Name,Tags [a;b;c]\nbolt,x;y;z\n", "Name: bolt; Tags [a;b;c]: x;y;z"),
        ("Name,Tags (a|b)\n1,2|3\n", "Name: 1; Tags (a|b): 2|3"),
        ("Name;Size (w,h)\nbolt;x,y\n", "Name: bolt; Size (w,h): x,y"),
        ("Name;Price, net\nbolt;1,5\nnut;2,5\n", "Name: bolt; Price, net: 1,5"),
        ("Name,Tags\nbolt,a;b;c\nnut,d;e;f\n", "Name: bolt; Tags: a;b;c"),
        ("Name\tCity, country\nAnn\tOslo, Norway\n", "Name: Ann; City, country: Oslo, Norway"),
    ],
)
def test_a_mark_within_names_and_values_is_not_the_delimiter(parse, text, first):
    assert lines(parse("a.csv", text))[0] == first
