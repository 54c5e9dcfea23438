"""Word's headings, lists, tables and footnotes, by way of HTML."""

import re
from collections.abc import Iterator

import mammoth

from mcp_hub_mcp.documents.formats.html import from_markup
from mcp_hub_mcp.documents.formats.office import text_parts
from mcp_hub_mcp.documents.model import Section

_STYLE_MAP = "p[style-name='Title'] => h1:fresh"
# mammoth drops the text inside fields and inside words with reading aids. It keeps what is inside a smart tag, so
# these elements are renamed to that.
_UNKNOWN_WRAPPER = re.compile(rb"(</?w:)(?:fldSimple|ruby|rubyBase)\b")


def sections(data: bytes) -> Iterator[Section]:
    archive = text_parts(data, lambda xml: _UNKNOWN_WRAPPER.sub(rb"\1smartTag", xml))
    skip_image = mammoth.images.img_element(lambda image: {})
    converted = mammoth.convert_to_html(
        archive, style_map=_STYLE_MAP, convert_image=skip_image, include_embedded_style_map=False
    )
    return from_markup(converted.value)
