from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from pydantic import Field, field_validator

from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolkit.text import counted, inline
from mcp_hub_mcp.toolsets.docs.wording import UNTRUSTED, fenced, state_notices


class SearchArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"question": "query", "q": "query", "top_k": "limit"}

    query: str = Field(max_length=4000, description="A question or keywords, in any language")
    limit: int = Field(5, ge=1, le=50)

    @field_validator("query")
    @classmethod
    def _says_something(cls, query: str) -> str:
        if not (query := query.replace("\0", " ").strip()):
            raise ValueError("it is empty. Ask a question, or give keywords")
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

    def lines(self, number: int) -> str:
        place = (
            self.source,
            self.sheet and f"sheet {self.sheet}",
            self.heading,
            self.page and f"page {self.page}",
            self.slide and f"slide {self.slide}",
            f"offset {self.offset}",
            f"modified {self.modified}",
        )
        return f"[{number}] {' · '.join(inline(part) for part in place if part)}\n{fenced(self.text)}"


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
                *(passage.lines(number) for number, passage in enumerate(self.passages, 1)),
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
async def rag_search(library: Library, arguments: SearchArguments, caller: Caller) -> Passages:
    await library.consult()
    # Taken before the search, since the reading may end while it runs.
    still_reading, state = library.reading, state_notices(library)
    found = await library.finder.find(arguments.query, arguments.limit)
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
        notices.append(_nothing_in(library))

    def result(count: int) -> Passages:
        cut = [f"Cut to {count} of {len(passages)} passages to fit the size limit."]
        return Passages(
            passages=tuple(passages[:count]),
            about=UNTRUSTED if passages else "",
            still_reading=still_reading,
            notices=tuple(notices + cut if count < len(passages) else notices),
        )

    return fit(result, len(passages))


def _nothing_in(library: Library) -> str:
    if library.documents:
        notice = f"Nothing relevant is in the {counted(len(library.documents), 'document')} searched. Try other words."
    else:
        notice = "There are no documents to search yet. The operator adds them to the folder DATA_DIR."
    if library.skipped:
        notice += f" {counted(len(library.skipped), 'file')} could not be read: list_documents says why."
    return notice


search_notes = replace(
    rag_search, name="search_notes", description="Another name for rag_search.", alias=True
)
