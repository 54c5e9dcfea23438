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
        embedded, chunks = library.finder.progress
        report = {
            "state": _state(library),
            "files": len(library.documents),
            "skipped": len(library.skipped),
            "chunks": chunks,
            "embedded": embedded,
        }
        ready = bool(library.documents) or report["state"] == "ready"
        return Readiness(ready, library.reading or library.finder.indexing, {"documents": report})

    sample = " The documents here are samples." if library.folder == SAMPLES else ""
    return Toolset(library, TOOLS, _INSTRUCTIONS + sample, readiness)


def _state(library: Library) -> str:
    if library.problem:
        return "unavailable"
    if library.failed:
        return "failed"
    return "loading" if library.reading else "ready"
