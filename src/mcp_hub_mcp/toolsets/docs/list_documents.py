"""The `list_documents` tool."""

import asyncio
from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.text import counted, inline
from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolsets.docs.wording import normalize_source, state_notices


class ListDocumentsArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"folder": "path", "query": "path"}

    path: str = Field("", max_length=4096, description="Only files whose path contains this, in any case")
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0)


class ListedDocument(Part):
    source: str
    modified: str
    total_chars: int
    notes: tuple[str, ...] = ()

    def render(self) -> str:
        facts = [inline(self.source), f"modified {self.modified}", counted(self.total_chars, "character")]
        return f"- {' · '.join([*facts, *self.notes])}"


class SkippedFile(Part):
    source: str
    reason: str


class DocumentList(Result):
    documents: tuple[ListedDocument, ...]
    skipped: tuple[SkippedFile, ...]
    total_documents: int
    total_skipped: int
    next_offset: int | None

    def render(self) -> str:
        lines = [f"{counted(self.total_documents, 'document')} can be read; {self.total_skipped:,} skipped."]
        lines += (each.render() for each in self.documents)
        lines += (f"- Skipped {inline(each.source)}: {each.reason}." for each in self.skipped)
        if self.next_offset is not None:
            lines.append(f"There are more: call again with offset={self.next_offset}.")
        return "\n".join(lines)


@tool(
    "List documents",
    "List the team's documents by path, each with its date, and then the files that were skipped, each with the "
    "reason. Pass next_offset as offset for the next page.",
)
async def list_documents(library: Library, arguments: ListDocumentsArguments, caller: Caller) -> DocumentList:
    await library.wait_until_loaded()
    # Copies, since the library changes while the thread sorts.
    documents, ignored = dict(library.documents), dict(library.ignored)
    skipped = {source: outcome.reason for source, outcome in library.skipped.items()}
    reasons = ignored | skipped
    notices = tuple(state_notices(library))
    wanted = normalize_source(arguments.path).casefold()

    def matching(sources: Mapping[str, object]) -> list[str]:
        return sorted(source for source in sources if wanted in source.casefold())

    def listed() -> tuple[list[str], list[str]]:
        return matching(documents), matching(skipped) + matching(ignored)

    readable, unreadable = await asyncio.to_thread(listed)
    start, total = arguments.offset, len(readable) + len(unreadable)

    def page(count: int) -> DocumentList:
        end = start + count
        # The skipped files come after the documents, in one numbering.
        skipped_start, skipped_end = max(start - len(readable), 0), max(end - len(readable), 0)
        return DocumentList(
            documents=tuple(
                ListedDocument(
                    source=name,
                    modified=documents[name].modified,
                    total_chars=len(documents[name].text),
                    notes=tuple(map(str, documents[name].notes)),
                )
                for name in readable[start:end]
            ),
            skipped=tuple(
                SkippedFile(source=name, reason=str(reasons[name]))
                for name in unreadable[skipped_start:skipped_end]
            ),
            total_documents=len(readable),
            total_skipped=len(unreadable),
            next_offset=end if end < total else None,
            notices=notices,
        )

    return fit(page, min(arguments.limit, max(total - start, 1)))
