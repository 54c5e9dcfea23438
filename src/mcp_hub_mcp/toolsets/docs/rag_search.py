"""The `rag_search` tool, and its other name `search_notes`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from pydantic import Field, field_validator

from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted, inline
from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolsets.docs.wording import UNTRUSTED_NOTE, file_notices, quote_document, state_notices


class RagSearchArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"question": "query", "q": "query", "top_k": "limit"}

    query: str = Field(max_length=4000, description="A question or keywords, in any language")
    limit: int = Field(5, ge=1, le=50)

    @field_validator("query")
    @classmethod
    def _not_blank(cls, query: str) -> str:
        if not (query := query.replace("\0", " ").strip()):
            raise ValueError(Message("argument.empty_question"))
        return query


class Passage(Part):
    source: str
    heading: str = ""
    page: int | None = None
    sheet: str = ""
    slide: int | None = None
    modified: str
    offset: int
    text: str

    def render(self, number: int) -> str:
        citation = [self.source]
        if self.sheet:
            citation.append(f"sheet {self.sheet}")
        if self.heading:
            citation.append(self.heading)
        if self.page:
            citation.append(f"page {self.page}")
        if self.slide:
            citation.append(f"slide {self.slide}")
        citation += [f"offset {self.offset}", f"modified {self.modified}"]
        return f"[{number}] {' · '.join(map(inline, citation))}\n{quote_document(self.text)}"


class Passages(Result):
    passages: tuple[Passage, ...]
    about: str = ""
    still_reading: bool = False

    def render(self) -> str:
        if not self.passages:
            return "Search again in a moment." if self.still_reading else "No relevant passage was found."
        files = ", ".join(dict.fromkeys(inline(passage.source) for passage in self.passages))
        return "\n\n".join(
            [
                *(passage.render(number) for number, passage in enumerate(self.passages, 1)),
                self.about,
                f"[Grounded in {len(self.passages)} retrieved chunk(s) from {files}]",
            ]
        )


@tool(
    "Search documents",
    "Find the passages of the team's documents that answer a question, by meaning and keywords. Best first, each "
    "with its file, the file's date, and its heading, page, sheet or slide; none if nothing is relevant. For the "
    "text around one, use read_document.",
)
async def rag_search(library: Library, arguments: RagSearchArguments, caller: Caller) -> Passages:
    await library.wait_until_loaded()
    # Taken before the search, since the reading may end while it runs.
    still_reading, state = library.reading, state_notices(library)
    found = await library.search.find(arguments.query, arguments.limit)
    passages = [
        Passage(
            source=source,
            heading=chunk.heading,
            page=chunk.page,
            sheet=chunk.sheet,
            slide=chunk.slide,
            modified=document.modified,
            offset=chunk.start,
            text=document.text_of(chunk),
        )
        for source, document, chunk in found.passages
    ]
    notices = list(state)
    if library.documents and found.notice:
        notices.append(found.notice)
    if not passages and not state:
        notices.append(_nothing_found_notice(library))

    def result(count: int) -> Passages:
        all_notices = list(notices)
        cited = {source: document for source, document, _ in found.passages[:count]}
        for source, document in cited.items():
            all_notices += file_notices(source, document)
        if count < len(passages):
            all_notices.append(Message("documents.passages_cut", count=count, total=len(passages)))
        return Passages(
            passages=tuple(passages[:count]),
            about=UNTRUSTED_NOTE if passages else "",
            still_reading=still_reading,
            notices=tuple(all_notices),
        )

    return fit(result, len(passages))


def _nothing_found_notice(library: Library) -> Message:
    if library.documents:
        notice = Message("documents.nothing_relevant", documents=counted(len(library.documents), "document"))
    else:
        notice = Message("documents.none_yet")
    if library.skipped:
        notice = Message("documents.some_skipped", notice=notice, files=counted(len(library.skipped), "file"))
    if in_part := sum(bool(document.notes) for document in library.documents.values()):
        notice = Message("documents.some_in_part", notice=notice, files=counted(in_part, "file"))
    return notice


search_notes = replace(
    rag_search, name="search_notes", description="Another name for rag_search.", alias=True
)
