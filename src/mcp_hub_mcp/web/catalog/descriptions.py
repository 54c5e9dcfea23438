"""A publisher's description as HTML. Its Markdown is set, while its own HTML stays text and no image loads."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from mcp_hub_mcp.runtime.thread_pools import ThreadPool

MAX_CHARS = 20_000

_SETTING = ThreadPool("setting descriptions")
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


async def description_html(description: str) -> Markup:
    return await _SETTING.run(_html, description[:MAX_CHARS])


@lru_cache(maxsize=64)
def _html(markdown: str) -> Markup:
    blocks = _MARKDOWN.parse(markdown)
    for block in blocks:
        if block.type in ("heading_open", "heading_close"):
            block.tag = "h3"  # below the page's own headings
        block.attrs.pop("style", None)  # a table's alignment, which the content security policy would refuse
        if block.children:
            block.children = _with_web_links_only(block.children)
    return Markup(_MARKDOWN.renderer.render(blocks, _MARKDOWN.options, {}))


def _with_web_links_only(tokens: list[Token]) -> list[Token]:
    """An image becomes its alternative text. A relative link would lead into this site, so only its text stays."""
    kept = []
    is_web_link = False
    for token in tokens:
        if token.type == "image":
            token = Token("text", "", 0, content=token.content)
        elif token.type == "link_open":
            is_web_link = str(token.attrs["href"]).lower().startswith(("http://", "https://"))
            token.attrs["rel"] = "nofollow noreferrer"
        if is_web_link or token.type not in ("link_open", "link_close"):
            kept.append(token)
    return kept
