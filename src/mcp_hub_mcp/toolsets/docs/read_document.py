"""The `read_document` tool."""

import asyncio
from collections.abc import Mapping
from typing import ClassVar

from pydantic import ConfigDict, Field
from rapidfuzz import process, utils

from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.docs.wording import UNTRUSTED_NOTE, file_notices, normalize_source, quote_document

_PAGE_CHARS = 12_000


class ReadArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"path": "source", "file": "source"}

    source: str = Field(max_length=4096, description="A file as rag_search names it")
    offset: int = Field(0, ge=0, description="In characters: a passage's offset, or next_offset")


class Excerpt(Result):
    model_config = ConfigDict(serialize_by_alias=True)

    source: str
    modified: str
    offset: int
    content: str = Field(serialization_alias="text")  # `Result` already has an attribute named `text`
    total_chars: int
    next_offset: int | None
    about: str

    def render(self) -> str:
        span = f"characters {self.offset} to {self.offset + len(self.content)} of {self.total_chars}"
        more = f"There is more: call again with offset={self.next_offset}."
        return "\n\n".join(
            (
                f"{inline(self.source)}, {span}, modified {self.modified}:\n{quote_document(self.content)}",
                self.about,
                "That is the end of the document." if self.next_offset is None else more,
            )
        )


@tool(
    "Read a document",
    "Read the text of a file that was cited or listed, a page of characters at a time.",
)
async def read_document(library: Library, arguments: ReadArguments, caller: Caller) -> Excerpt:
    await library.wait_until_loaded()
    source, start = arguments.source, arguments.offset
    if source not in library.documents:
        source = normalize_source(source)
    if not (document := library.documents.get(source)):
        raise await _not_found_error(library, source)
    text = document.text
    if start > len(text):
        raise CallerError("documents.offset_past_end", length=len(text))

    def excerpt(size: int) -> Excerpt:
        end = start + size
        if end < len(text):
            # A page ends with a whole line, unless that would halve it.
            last_break = text.rfind("\n", start + size // 2, end)
            if last_break != -1:
                end = last_break + 1
        return Excerpt(
            source=source,
            modified=document.modified,
            offset=start,
            content=text[start:end],
            total_chars=len(text),
            next_offset=end if end < len(text) else None,
            about=UNTRUSTED_NOTE,
            notices=tuple(file_notices(source, document)),
        )

    return fit(excerpt, _PAGE_CHARS)


async def _not_found_error(library: Library, source: str) -> CallerError:
    if skipped := library.skipped.get(source):
        return CallerError("documents.was_skipped", reason=skipped.reason)
    if library.reading:
        return CallerError("documents.not_read_yet")
    names = list(library.documents)
    nearest = await asyncio.to_thread(
        process.extract, source[:200], names, processor=utils.default_process, limit=3, score_cutoff=80
    )
    error = CallerError("documents.unknown")
    if nearest:
        error.add_context("documents.similar", names=", ".join(inline(name) for name, *_ in nearest))
    return error
