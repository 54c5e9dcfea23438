"""Passages from the team's own files in `DATA_DIR`, with their sources. See [documents](documents.md)."""

from mcp_hub_mcp.documents import SAMPLES
from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolsets.docs.list_documents import list_documents
from mcp_hub_mcp.toolsets.docs.rag_search import rag_search, search_notes
from mcp_hub_mcp.toolsets.docs.read_document import read_document

TOOLS = (rag_search, read_document, list_documents, search_notes)

_INSTRUCTIONS = "For what the team's own documents may answer, use rag_search and cite the files it names."


def toolset(library: Library) -> Toolset[Library]:
    def readiness() -> Readiness:
        embedded, chunks = library.search.progress
        report = {
            "state": _state(library),
            "files": len(library.documents),
            "skipped": len(library.skipped),
            "chunks": chunks,
            "embedded": embedded,
        }
        ready = bool(library.documents) or report["state"] == "ready"
        return Readiness(ready, library.reading or library.search.indexing, {"documents": report})

    instructions = _INSTRUCTIONS
    if library.folder == SAMPLES:
        instructions += " The documents here are samples."
    return Toolset(library, TOOLS, instructions, readiness)


def _state(library: Library) -> str:
    if library.folder_error:
        return "unavailable"
    if library.failed:
        return "failed"
    return "loading" if library.reading else "ready"
