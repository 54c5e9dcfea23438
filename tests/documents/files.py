"""Small PDF and Office files, and ways to ask a server about a folder."""

import asyncio
import zipfile
from io import BytesIO

import openpyxl
from pptx import Presentation

from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.search import Embedder
from tests.support.product import PATIENCE, text_of

_SCHEMAS = "http://schemas.openxmlformats.org"
NAMESPACES = (
    f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:m="{_SCHEMAS}/officeDocument/2006/math" '
    f'xmlns:a="{_SCHEMAS}/drawingml/2006/main" xmlns:p="{_SCHEMAS}/presentationml/2006/main" '
    f'xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" xmlns:r="{_SCHEMAS}/officeDocument/2006/relationships" '
    f'xmlns:dgm="{_SCHEMAS}/drawingml/2006/diagram" '
    'xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main" '
    'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)


def pdf(*pages, encrypted=False, annotations=(), letters=None):
    """A page that is None holds only a picture. `annotations` go on the last page, and widgets into a form.

    A page that is a list has texts at positions: `(x, y, text)`. `letters` says what the font's characters mean.
    """
    picture = "q 200 0 0 200 72 400 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q"
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    references = " ".join(f"{5 + 2 * len(pages) + number} 0 R" for number in range(len(annotations)))
    form = f"/AcroForm << /Fields [{references}] >>" if annotations else ""
    to_unicode = f"/ToUnicode {5 + 2 * len(pages) + len(annotations)} 0 R" if letters else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {to_unicode} >>",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
    ]
    for number, text in enumerate(pages, 1):
        if isinstance(text, list):
            stream = " ".join(f"BT /F 12 Tf {x} {y} Td ({piece}) Tj ET" for x, y, piece in text)
        else:
            lines = " T* ".join(f"({line}) Tj" for line in (text or "").split("\n"))
            stream = picture if text is None else f"BT /F 12 Tf 14 TL 72 720 Td {lines} ET"
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R /Annots [{references if number == len(pages) else ''}] >>"
        )
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    objects += (f"<< /Type /Annot /Rect [72 600 300 620] {annotation} >>" for annotation in annotations)
    if letters:
        pairs = " ".join(
            f"<{ord(code):02x}> <{it.encode('utf-16-be').hex()}>" for code, it in letters.items()
        )
        stream = f"begincmap {len(letters)} beginbfchar {pairs} endbfchar endcmap"
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"/Size {len(objects) + 1} /Root 1 0 R" + " /Encrypt 4 0 R /ID [<00> <00>]" * encrypted
    return f"{body}{table}trailer\n<< {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def docx(*blocks, **others):
    """`others` are further parts, such as `styles`, each by the name of its root element."""
    archive = BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as parts:
        for name, content in (others | {"document": f"<w:body>{''.join(blocks)}</w:body>"}).items():
            parts.writestr(f"word/{name}.xml", f"<w:{name} {NAMESPACES}>{content}</w:{name}>")
        parts.writestr(
            "word/_rels/document.xml.rels", relationships({name: f"{name}.xml" for name in others})
        )
    return archive.getvalue()


def relationships(targets):
    entries = "".join(
        f'<Relationship Id="{kind}" Type="{_SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{entries}</Relationships>'


def paragraph(text, style=""):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}<w:r><w:t>{text}</w:t></w:r></w:p>"


def table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def saved(document):
    """The bytes of a workbook or a presentation."""
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def presentation(*slides):
    """Each slide is a title and a text."""
    deck = Presentation()
    for title, text in slides:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
    return deck


def rewritten(data, name, change):
    """An Office file in which one part, perhaps a new one, has passed through `change`."""
    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(data)) as source, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as target:
        parts = {each: source.read(each) for each in source.namelist()}
        for each, content in (parts | {name: change(parts.get(name, b""))}).items():
            target.writestr(each, content)
    return copy.getvalue()


def chunks(document):
    return [(chunk.heading or chunk.page, document.text_of(chunk)) for chunk in document.chunks]


def notes(document):
    return [note.code.removeprefix("unread.") for note in document.notes]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


async def read_library(folder):
    """In this process, for tests that need no server."""
    async with Library(folder, Embedder(None, folder.parent), folder.parent) as library:
        await library.wait_until_loaded(indefinitely=True)
    return library


async def search_once_read(client, query):
    """Through the SDK's client, as a careful caller does it: again while the folder is still being read."""
    async with asyncio.timeout(2 * PATIENCE):
        while True:
            result = await client.call_tool("rag_search", {"query": query})
            assert not result.is_error, text_of(result)
            if not result.structured_content.get("still_reading"):
                return result
            await asyncio.sleep(0.1)


def passages(product, query, **more):
    result = product.call("rag_search", query=query, **more)
    assert not result["isError"], text_of(result)
    return result["structuredContent"]["passages"]


def sources(product, query, **more):
    return [passage["source"] for passage in passages(product, query, **more)]
