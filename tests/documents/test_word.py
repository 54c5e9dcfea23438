"""Word documents read as Word shows them, or say what is missing."""

import pytest

from tests.documents.files import chunks, docx, notes, paragraph, relationships, rewritten, table


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def form_field(kind, data):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
    return f'{begin}<w:r><w:instrText>{kind}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def control(content, properties=""):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def item(text, list_id=1, level=0):
    numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return f"<w:p><w:pPr>{numbering}</w:pPr>{run(text)}</w:p>"


def numbering(*levels):
    """Three lists of one definition, whose levels are each a format and a label. The third restarts at 7."""
    definition = "".join(
        f'<w:lvl w:ilvl="{number}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:pStyle w:val="Heading{number + 1}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for number, (kind, label) in enumerate(levels)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{list_id}"><w:abstractNumId w:val="0"/>{change}</w:num>'
        for list_id, change in ((1, ""), (2, ""), (3, restart))
    )
    return f'<w:abstractNum w:abstractNumId="0">{definition}</w:abstractNum>{lists}'


def style(style_id, name, rest=""):
    return f'<w:style w:type="paragraph" w:styleId="{style_id}"><w:name w:val="{name}"/>{rest}</w:style>'


RAISED = '<w:vertAlign w:val="superscript"/>'
BOX = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
CHOICES = '<w:result w:val="1"/><w:listEntry w:val="Low"/><w:listEntry w:val="High"/>'
FRACTION = f"<m:f><m:num>{math('1')}</m:num><m:den>{math('2')}</m:den></m:f>"


def test_headings_and_tables_are_kept(parse):
    blocks = paragraph("Rates", "Heading1"), paragraph("# of cities"), table(("City", "Cap"), ("Oslo", "210"))
    document = parse("a.docx", docx(*blocks, paragraph("Meals", "Heading2"), paragraph("45 a day")))
    assert chunks(document) == [
        ("Rates", "# Rates\n\n\\# of cities\n\n| City | Cap |\n| --- | --- |\n| Oslo | 210 |"),
        ("Rates > Meals", "## Meals\n\n45 a day"),
    ]
    assert not document.notes


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (control(run("☒"), '<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>') + run(" Yes"), "☒ Yes"),
        (form_field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "☒"),
        (form_field("FORMCHECKBOX", '<w:checkBox><w:default/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (form_field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/></w:checkBox>'), "☒"),
        (form_field("FORMDROPDOWN", f"<w:ddList>{CHOICES}</w:ddList>"), "High"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Symbol" w:char="F0A3"/></w:r>', "☑≤"),
        (
            run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g", '<w:rFonts w:ascii="Arial"/>'),
            "5 μg",
        ),
        (run("Up to ") + f"<m:oMath>{math('n=250')}</m:oMath>" + run(" a day"), "Up to $n=250$ a day"),
        (f"<m:oMathPara><m:oMath>{FRACTION}</m:oMath></m:oMathPara>", r"$$\frac{1}{2}$$"),
        (run("10") + run("-", RAISED) + run("6", RAISED) + run(" 1") + run("st", RAISED), "10^-6 1st"),
        (run("2") + run("10", '<w:position w:val="8"/><w:sz w:val="14"/>'), "2^10"),
        (f'<w:fldSimple w:instr="REF limit">{run("10")}</w:fldSimple>', "10"),
        (f"<w:r><w:ruby><w:rt>{run('けん')}</w:rt><w:rubyBase>{run('件')}</w:rubyBase></w:ruby></w:r>", "件"),
        ("<w:r><w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t></w:r>", "10-20"),
        (run("5 ", "<w:strike/>") + run("6", "<w:dstrike/>") + run(" 7", "<w:b/>"), "~~5 6~~ 7"),
        (run("on_call * [x] &lt;b&gt;"), "on_call * [x] <b>"),
        (
            f'{run("Beside")}<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing><wps:txbx>{BOX}'
            f"</wps:txbx></w:drawing></mc:Choice><mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback>"
            "</mc:AlternateContent></w:r>",
            "Beside\n\nBoxed",
        ),
    ],
    ids=lambda value: value[-12:],
)
def test_a_paragraph_reads_as_it_is_shown(parse, markup, text):
    document = parse("a.docx", docx(f"<w:p>{markup}</w:p>"))
    assert (document.text, document.notes) == (text, ())


def test_each_value_of_a_table_stays_in_its_column(parse):
    rows = [
        cell("Item") + cell("Debit") + cell("Credit"),
        '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("900"),
        cell("Rent", '<w:vMerge w:val="restart"/>') + control(cell("1")) + cell("2"),
        cell("", "<w:vMerge/>") + cell("3") + cell("4"),
        cell("Total", '<w:gridSpan w:val="2"/>') + cell("906"),
    ]
    *first, last = (f"<w:tr>{row}</w:tr>" for row in rows)
    assert parse("a.docx", docx(f"<w:tbl>{''.join(first)}{control(last)}</w:tbl>")).text.splitlines()[2:] == [
        "|  |  | 900 |",
        "| Rent | 1 | 2 |",
        "| Rent | 3 | 4 |",
        "| Total |  | 906 |",
    ]


def test_clauses_have_words_numbers(parse):
    levels = (
        ("decimal", "제%1조"),
        ("decimalEnclosedCircle", "%2"),
        ("ganada", "%3."),
        ("lowerRoman", "%3-%4)"),
    )
    blocks = [item("A"), table(["x"]), item("B"), item("C", 1, 1), item("D", 1, 2), item("E", 1, 2)]
    blocks += item("F", 1, 3), item("G", list_id=2), item("H", list_id=3)
    text = parse("a.docx", docx(*blocks, numbering=numbering(*levels))).text
    assert " ".join(text.split()) == "제1조 A x 제2조 B ① C 가. D 나. E 나-i) F 제3조 G 제7조 H"


def test_the_count_goes_on_from_a_restart(parse):
    """Word and LibreOffice put only the item that restarts into another list."""
    blocks = [
        item("A"),
        item("B", 1, 1),
        item("C", 2, 1),
        item("D", 3),
        item("E", 1, 1),
        item("F"),
        item("G", 3),
    ]
    text = parse("a.docx", docx(*blocks, numbering=numbering(("decimal", "%1."), ("decimal", "%1.%2")))).text
    assert " ".join(text.split()) == "1. A 1.1 B 1.2 C 7. D 7.1 E 8. F 9. G"


def test_a_bullet_that_is_a_check_box_is_kept(parse):
    levels = numbering(("bullet", "☒"), ("bullet", "☐"), ("bullet", "•"))
    text = parse("a.docx", docx(item("A"), item("B", 1, 1), item("C", 1, 2), numbering=levels)).text
    assert " ".join(text.split()) == "☒ A ☐ B - C"


def test_a_style_counts_as_a_runs_own_format_does(parse):
    styles = style("up", "up", f"<w:rPr>{RAISED}</w:rPr>") + style(
        "power", "power", '<w:basedOn w:val="up"/>'
    )
    styles += style("box", "box", '<w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>')
    runs = run("þ", '<w:rStyle w:val="box"/>') + run(" 10") + run("6", '<w:rStyle w:val="power"/>')
    assert parse("a.docx", docx(f"<w:p>{runs}</w:p>", styles=styles)).text == "☑ 10^6"


def test_a_header_in_two_rows_names_each_column(parse):
    rows = [
        cell("Team", '<w:vMerge w:val="restart"/>') + cell("Plan", '<w:gridSpan w:val="2"/>'),
        cell("", "<w:vMerge/>") + cell("Hours") + cell("Cost"),
        cell("Web") + cell("10") + cell("700"),
    ]
    document = parse("a.docx", docx(f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"))
    assert document.text == "| Team | Plan Hours | Plan Cost |\n| --- | --- | --- |\n| Web | 10 | 700 |"


def test_a_deleted_clause_takes_no_number(parse):
    deleted = (
        item("B")
        .replace("</w:pPr>", "<w:rPr><w:del/></w:rPr></w:pPr><w:del>")
        .replace("</w:p>", "</w:del></w:p>")
    )
    document = parse("a.docx", docx(item("A"), deleted, item("C"), numbering=numbering(("decimal", "%1."))))
    assert (document.text, notes(document)) == ("1. A\n2. C", ["tracked_changes"])


def test_headings_are_cited_with_the_numbers_that_their_styles_give(parse):
    numbered = '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
    styles = style("Heading1", "heading 1", numbered) + style("Heading2", "heading 2", numbered)
    blocks = [paragraph("Rules", "a3"), paragraph("Scope", "Heading1"), paragraph("Pay", "Heading1")]
    blocks += paragraph("Bonus", "Heading2"), paragraph("None.")
    levels = numbering(("decimal", "%1"), ("decimal", "%1.%2"))
    document = parse("a.docx", docx(*blocks, styles=styles + style("a3", "Title"), numbering=levels))
    assert [heading for heading, _ in chunks(document)] == ["Rules", "1 Scope", "2 Pay > 2.1 Bonus"]


def test_footnotes_and_page_headers_are_read(parse):
    body = f'<w:p>{run("Free")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    footnote = f'<w:footnote w:id="2">{paragraph("Until May")}</w:footnote>'
    document = parse("a.docx", docx(body, footnotes=footnote, hdr=paragraph("Draft") + paragraph("1")))
    assert chunks(document) == [
        (None, "Free[^fn2]\n\n[^fn2]: Until May"),
        ("Page headers and footers", "Draft"),
    ]


@pytest.mark.parametrize(
    ("markup", "parts", "note"),
    [
        (run("quokka", "<w:vanish/>"), {}, "hidden_text"),
        (
            run("quokka", '<w:rStyle w:val="x"/>'),
            {"styles": style("x", "x", "<w:rPr><w:vanish/></w:rPr>")},
            "hidden_text",
        ),
        (f"<w:moveFrom>{run('quokka')}</w:moveFrom>", {}, "tracked_changes"),
        ("", {"comments": f'<w:comment w:id="1">{paragraph("quokka")}</w:comment>'}, "comments"),
        (f"<w:unheardOf>{run('quokka')}</w:unheardOf>", {}, "some_text"),
        ('<w:r><w:sym w:font="Webdings" w:char="F021"/></w:r>', {}, "characters"),
    ],
)
def test_what_is_left_out_is_named(parse, markup, parts, note):
    document = parse("a.docx", docx(f"<w:p>{run('Shown')}{markup}</w:p>", **parts))
    assert (document.text.rstrip("\ufffd"), notes(document)) == ("Shown", [note])


@pytest.mark.parametrize(
    ("kind", "note"), [("image", "pictures"), ("oleObject", "embedded_files"), ("aFChunk", "embedded_files")]
)
def test_a_part_that_is_no_text_is_named(parse, kind, note):
    def with_part(data):
        return rewritten(data, "word/_rels/document.xml.rels", lambda _: relationships({kind: "x.bin"}))

    assert notes(parse("a.docx", with_part(docx(paragraph("Shown"))))) == [note]
    assert parse("a.docx", with_part(docx())).reason.code == "skipped.nothing_readable"
