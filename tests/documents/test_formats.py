"""What each kind of file, saved in each way, becomes. The worker's own function, without the process."""

import base64
import codecs
import os
import random
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.documents.chunking import CHUNK_CHARS, document_of
from mcp_hub_mcp.documents.formats import FORMATS, markdown
from mcp_hub_mcp.documents.model import Document, Skipped
from mcp_hub_mcp.documents.worker import outcome_of
from mcp_hub_mcp.messages import Message
from tests.documents.files import chunks, notes, pdf, write
from tests.support.messages import says

KOREAN = "# 휴가 규정\n\n연차는 매년 15일입니다. 똠방각하도 예외가 아닙니다.\n"
JAPANESE = "# 休暇規程\n\n有給休暇は毎年二十日です。①申請は前日までに行ってください。\n"
CHINESE = "# 休假规定\n\n员工每年享有十天带薪年假，需要提前申请。\n"
FRENCH = "# Congés\n\nL’été, le café coûte 3 € à la cantine.\n"
ENGLISH = "The release train leaves every second week, and the notes are written in English.\n" * 20


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((KOREAN, name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp949")),
        (JAPANESE, "cp932"),
        (JAPANESE.replace("①", ""), "euc-jp"),
        (CHINESE, "gb18030"),
        (CHINESE + "𠮷 €\n", "gb18030"),
        (CHINESE, "utf-16-le"),
        ("# 休假規定\n\n員工每年享有十天帶薪年假，需要提前申請。\n", "big5"),
        (FRENCH, "cp1252"),
        ("Die Größe der Tür ändert sich.\n", "cp1252"),
        ("Price: £5, “as agreed” – São Paulo\n", "cp1252"),
        ("# Отпуск\n\nКаждый сотрудник имеет право на отпуск.\n", "cp1251"),
        ("Part;Price\nCafé;1,50 €\n", "cp1252"),
        (ENGLISH * 200 + "\n" + FRENCH, "cp1252"),
        ('Write <meta charset="iso-8859-1"> in no café, 한국.\n', "utf-8"),
    ],
    ids=lambda value: value[-12:],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
def test_any_encoding_and_line_ending_gives_the_same_document(parse, text, encoding, newline):
    clean = parse("a.md", text)
    assert clean.text == text.strip()
    document = parse("A.MD", text.replace("\n", newline).encode(encoding))
    assert (document.text, document.chunks) == (clean.text, clean.chunks)
    assert notes(document) == ([] if encoding.startswith("utf") else ["not_unicode"])


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.csv", "a.html", "a.yaml"])
@pytest.mark.parametrize("byte", [b"\xff", b"\x92", b"\xed"])
def test_one_bad_byte_in_utf8_is_never_silent(parse, name, byte):
    document = parse(name, KOREAN.encode() + byte + KOREAN.encode())
    assert {"not_unicode", "characters"} & set(notes(document))


@pytest.mark.parametrize("text", ["BMW fleet policy", "MZ series", "ID3 tags", "OTTO orders"])
def test_a_word_that_is_also_a_formats_signature_is_read_as_text(parse, text):
    assert parse("a.txt", text).text == text


@pytest.mark.parametrize("text", ["GIF89a is a format", "%PDF-1.4 is a header"])
def test_text_that_is_taken_for_binary_is_told_a_cure_that_works(parse, text):
    assert parse("a.txt", text).reason.code == "skipped.binary"
    assert parse("a.txt", text.encode("utf-8-sig")).text == text


def test_damage_and_invisible_characters_cost_only_themselves(parse):
    assert parse("a.md", unicodedata.normalize("NFD", KOREAN)) == parse("a.md", KOREAN)
    assert parse("a.txt", KOREAN.encode()[:-3]).text == KOREAN[:-3] + "\ufffd"
    marks = parse("a.txt", "a" + "\u0316\u0301" * 50_000).text
    assert marks == "á" + "\u0316" * 50_000 + "\u0301" * 49_999
    hidden = "o\ufb03ce\xa0ho\xadurs\u200b \x1b[32mnine\x1b[0m\U000e0041  "
    assert parse("a.txt", hidden).text == "office hours nine"


def test_markdown_is_cut_at_its_headings_and_nowhere_in_code(parse):
    code = "## The *Travel* `desk`\n\n```sh\n# not a heading\n```"
    text = f"---\ntitle: Rules\n---\n\n# Rules\n\n{code}\n\n### Hotels\n\n180\n\nMeals\n-----\n45\n"
    assert chunks(parse("a.md", text)) == [
        (None, "---\ntitle: Rules\n---"),
        ("Rules > The Travel desk", f"# Rules\n\n{code}"),
        ("Rules > The Travel desk > Hotels", "### Hotels\n\n180"),
        ("Rules > Meals", "Meals\n-----\n45"),
    ]


def test_each_piece_of_a_long_table_has_the_header(parse):
    header = "| Part | Price |\n|---|---|\n"
    rows = [f"| part {number} | {number} |" for number in range(200)]
    pieces = [text for _, text in chunks(parse("a.md", header + "\n".join(rows)))]
    assert len(pieces) > 2
    assert all(piece.startswith(header) for piece in pieces)
    assert [row for piece in pieces for row in piece.splitlines()[2:]] == rows


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["# a\n", "## b\n", "\n", "```\n", "---\n", "word " * 200, "字" * 900, "x"])))
def test_chunks_hold_all_the_text_once_and_in_order(pieces):
    text = "".join(pieces) + "end"
    document = document_of(markdown.sections(text.encode()))
    cut = [document.text_of(chunk) for chunk in document.chunks]
    assert "".join("".join(cut).split()) == "".join(text.split())
    assert all(0 < len(piece) <= CHUNK_CHARS for piece in cut)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from([*sorted(FORMATS), ".txt", ""]),
    st.sampled_from([b"", codecs.BOM_UTF16_LE, b"%PDF-"]),
    st.binary(),
)
def test_any_bytes_are_a_document_or_have_a_reason(parse, suffix, head, data):
    outcome = parse(f"a{suffix}", head + data)
    assert outcome.chunks if isinstance(outcome, Document) else outcome.reason
    if suffix not in (".pdf", ".docx", ".xlsx", ".xlsm", ".pptx") and isinstance(outcome, Skipped):
        assert not says(
            str(outcome.reason), "skipped.corrupt"
        )  # which for text could only be a fault of ours


def test_html_keeps_what_a_reader_sees(parse):
    page = """<html><head><title>Desk</title><style>p { color: red }</style></head>
        <body><nav><a href="/">Home</a></nav><script>track()</script><p hidden>secret</p>
        <h2>Hours <a href="#hours">¶</a></h2><p>Open
          9&ndash;5, see <a href="https://example.com/x">the rota</a> for on_call.<p style="display: none">no
        <table><tr><td>Day<td>Who<tr><td>Mon<td>Ops</table>"""
    text = "Open 9–5, see [the rota](https://example.com/x) for on_call.\n\n| Day | Who |\n| --- | --- |\n| Mon | Ops |"
    assert chunks(parse("a.htm", page)) == [("Desk > Hours", f"# Desk\n\n## Hours ¶\n\n{text}")]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "2<sup>32</sup> rows in 10<sup>-3</sup> s, the 1<sup>st</sup><sup>[2]</sup>",
            "2^32 rows in 10^-3 s, the 1st[2]",
        ),
        ("<input type=checkbox checked>Yes <input type=radio>No<input type=password value=x>", "☒ Yes ☐ No"),
        ("<select><option>Low<option selected>High</select> <input value=250>", "High 250"),
        (
            "<ol type=I><li>x<li value=9>y<li>z</ol><ol reversed><li>b<li>a</ol>",
            "I. x\nIX. y\nX. z\n\n2. b\n1. a",
        ),
        ("<math alttext='1/2'><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "$1/2$"),
        ("<math><mfrac><mn>1</mn><msup><mn>10</mn><mn>3</mn></msup></mfrac></math>", r"$\frac{1}{10^{3}}$"),
        ("<strike>90</strike> <span style='text-decoration: line-through'>80</span> 70", "~~90~~ ~~80~~ 70"),
        (
            "<table><tr><th>Run<th>Cost<tr><form><td>a | b</td></form><td>9</table>",
            "| Run | Cost |\n| --- | --- |\n| a \\| b | 9 |",
        ),
        (
            "<table><tr><th rowspan=2>Team<th colspan=2>Plan<tr><th>Hours<th>Cost<tr><td>Web<td>1<td>7</table>",
            "| Team | Plan Hours | Plan Cost |\n| --- | --- | --- |\n| Web | 1 | 7 |",
        ),
        ("<ruby>漢<rt>かん</rt>字<rp>(</rp><rt>じ</rt><rp>)</rp></ruby>", "漢字"),
        (
            "<table><tr><th>Plan<th>Region<th>Price<tr><td rowspan=2>Gold<td>EU<td rowspan=9>20<tr><td>US"
            "<tr><td>Free<td>EU</table>",
            "| Plan | Region | Price |\n| --- | --- | --- |\n| Gold | EU | 20 |\n| Gold | US | 20 |\n"
            "| Free | EU | 20 |",
        ),
        (
            "<table><tr><td>Menu<td><h2>Backups</h2>Nightly.<table><tr><td>Day<tr><td>Mon</table></table>",
            "Menu\n\n## Backups\n\nNightly.\n\n| Day |\n| --- |\n| Mon |",
        ),
    ],
)
def test_html_keeps_its_meaning_as_markdown(parse, markup, text):
    assert parse("a.html", markup).text == text


def test_html_with_unclosed_tags_is_read_to_its_end(parse):
    assert parse("a.html", "<font>line<br>" * 400 + "last").text.split() == ["line"] * 400 + ["last"]


def test_html_lists_are_numbered_and_tables_have_one_header(parse):
    page = """<ol start=3><li>Stop<ul><li>web<li><a href=#db>db</a></ul><li hidden>no<li><p>Copy<p>Check</ol>
        <table><caption>Rota</caption><thead><tr><th>Day<th colspan=2>Who<tbody><tr><td>Mon<td>A<td>B
        <tr hidden><td>no<tbody><tr><td>Tue<td><img alt=C src=c.png><td>D</table>"""
    assert parse("a.html", page).text == (
        "3. Stop\n   - web\n   - db\n4. Copy\n\n   Check\n\nRota\n\n"
        "| Day | Who |  |\n| --- | --- | --- |\n| Mon | A | B |\n| Tue | C | D |"
    )


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("ISO-8859-15", "iso8859-15", "180 €"),
        ("iso-8859-13", "iso8859-13", "„ąžuolas“"),
        ("iso-8859-2", "iso8859-2", "Śląsk"),
        ("iso-8859-5", "iso8859-5", "Отпуск"),
        ("iso-8859-1", "cp1252", "“180 €”"),
        ("us-ascii", "cp1252", "é €"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("shift_jis", "cp932", "①総務"),
        ("utf-16", "utf-8", "é €"),
        ("iso-8859-1", "utf-16", "é €"),
        ("hex", "cp949", "똠방각하의 연차는 매년 15일입니다."),
        ("", "utf-8", "é"),
    ],
)
def test_html_is_decoded_as_a_browser_does(parse, declared, encoding, text):
    assert parse("a.html", f'<meta charset="{declared}"><p>{text}'.encode(encoding)).text == text


PICTURE = random.Random(1).randbytes(50_000)
ENCODED, WRAPPED = base64.b64encode(PICTURE).decode(), base64.encodebytes(PICTURE).decode().strip()


@pytest.mark.parametrize(
    ("name", "template", "picture"),
    [
        ("a.md", "Before ![The plan]({}) after", f"data:image/png;base64,{ENCODED}"),
        ("a.md", "Before ![The plan]({}) after", f"data:image/png;base64,{WRAPPED}"),
        ("a.md", "Before ![The plan]({}) after", "data:image/png;base64," + "A" * 10_200_000),
        ("a.md", "![][plan]\n\n[plan]: <{}>\nafter", f"data:image/jpeg;name=a.jpg;base64,{ENCODED}"),
        ("a.md", '<img src="{}"> after', "data:image/svg+xml," + "%3Cg%2F%3E" * 50),
        ("a.ipynb", '{{"image/png": "{}", "text": "A plot"}}', ENCODED),
    ],
    ids=["inline", "wrapped", "past the limit of text", "by reference", "not base64", "notebook"],
)
def test_embedded_pictures_are_left_out(parse, name, template, picture):
    assert parse(name, template.format(picture)).text == template.format("…")


def test_what_only_resembles_a_picture_stays(parse):
    text = "Write `data:image/png;base64,iVBOR` or data:text/plain,hello.\n" + f"{'0f' * 32}\n" * 40 + "end"
    assert parse("a.md", text).text == text


@pytest.mark.parametrize("name", ["a.yaml", "a.json", "a.adoc", "a.py", "a.ts", "Makefile", "a.unheard-of"])
def test_any_text_file_is_read_as_written(parse, name):
    text = "# retries\nlimits:\n\tcafé: [1, 2]"
    assert chunks(parse(name, text)) == [(None, text)]


def test_a_passage_keeps_the_indentation_of_its_first_line(parse):
    lines = [f"    step_{number}()" for number in range(300)]
    pieces = [text for _, text in chunks(parse("a.py", "\n".join(lines)))]
    assert len(pieces) > 2
    assert "\n".join(pieces).splitlines() == lines


def test_pdf_is_cut_at_its_pages_and_hyphenated_words_are_joined(parse):
    document = parse("a.pdf", pdf("First page.", None, "Hotels are reim-\nbursed."))
    assert chunks(document) == [(1, "First page."), (3, "Hotels are reimbursed.")]
    assert document.notes == (Message("unread.scanned_pages", pages="2"),)


def test_pdf_says_that_comments_are_left_out_but_not_that_a_page_is_blank(parse):
    document = parse("a.pdf", pdf("", "Claim", annotations=["/Subtype /Text /Contents (Too high)"]))
    assert (document.text, notes(document)) == ("Claim", ["comments"])


def test_pdf_gives_what_was_filled_in(parse):
    def field(kind, name, rest):
        return f"/Subtype /Widget /FT /{kind} /T ({name}) {rest}"

    def box(state, on):
        return f"/V /{state} /AS /{state} /AP << /N << /{on} 6 0 R /Off 6 0 R >> >>"

    korean = "\ufeff김민수".encode("utf-16-be").hex()
    annotations = [
        field("Tx", "f1", "/TU (Cost centre) /V (CC-4711)"),
        field("Tx", "Name", f"/V <{korean}>"),
        field("Tx", "Empty", ""),
        field("Tx", "PIN", "/Ff 8192 /V (1234)"),
        field("Tx", "Hidden", "/F 2 /V (internal)"),
        field("Btn", "Urgent", box("Yes", "Yes")),
        field("Btn", "Paid", box("Off", "Yes")),
        field("Ch", "Country", "/Ff 131072 /Opt [[(NO) (Norway)] [(SE) (Sweden)]] /V (SE)"),
        field("Ch", "Meals", "/Ff 2097152 /Opt [(Lunch) (Tea) (Dinner)] /V [(Lunch) (Dinner)]"),
        "/Subtype /FreeText /Contents (Approved by phone)",
    ]
    filled = "Cost centre: CC-4711\nName: 김민수\nUrgent: Yes\nCountry: Sweden\nMeals: Lunch, Dinner"
    assert chunks(parse("a.pdf", pdf("Cover", "Claim", annotations=annotations))) == [
        (1, "Cover"),
        (2, f"Claim\n{filled}\nApproved by phone"),
    ]


def test_little_text_cannot_become_much_work(parse):
    assert parse("a.md", "# a\n" * 50_001).reason == Message("skipped.too_many_passages", limit=50_000)
    spanning = f"<table><tr><td rowspan=9999>{'word ' * 20_000}" + "<tr><td>x" * 200
    assert parse("a.html", spanning).reason == Message("skipped.too_many_characters", limit=10_000_000)


def test_text_past_the_limit_is_refused_whole(parse):
    assert parse("a.txt", "word " * 2_000_001) == Skipped(
        Message("skipped.too_many_characters", limit=10_000_000)
    )


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_link_that_took_a_listed_files_place_is_not_followed(tmp_path):
    folder = write(tmp_path.resolve(), {"outside.md": "secret", "data/a.md": "open"}) / "data"
    (folder / "b.md").symlink_to("../outside.md")
    assert outcome_of(folder, folder / "b.md") == Skipped(Message("skipped.link_outside"))
