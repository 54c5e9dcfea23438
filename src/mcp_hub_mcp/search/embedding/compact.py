"""Derives from a built model its compact form, which gives the same vectors from far less memory.

Nearly all of a multilingual model is its vocabulary: the tokenizer's pieces, and the word table with a row for
each. A text needs only a few of either, so the compact form leaves both on disk. The system's file cache then
holds the parts in use, once for all processes.

It needs nothing but the built model and leaves that as it is. So a cache from an earlier release gains it
without a download, and keeps its identity and with it the stored vectors.
"""

import json
import os
from pathlib import Path

import onnx

from mcp_hub_mcp.search.embedding import layout, unigram
from mcp_hub_mcp.search.embedding.graph import detach_word_table


def write_compact_form(built: Path, folder: Path) -> None:
    """Fills the new `folder` from the built model in `built`."""
    folder.mkdir(parents=True)
    _write_graph(built / layout.GRAPH, folder)
    definition = json.loads((built / layout.TOKENIZER).read_bytes())
    if unigram.is_supported(definition):  # other kinds have small vocabularies, and are loaded whole
        unigram.write_vocabulary(definition, folder / layout.VOCABULARY)
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _write_graph(whole_graph: Path, folder: Path) -> None:
    """Writes the graph without its word table, and where that table's bytes lie in the whole graph's file."""
    content = whole_graph.read_bytes()
    model = onnx.load_from_string(content)
    table = detach_word_table(model)
    onnx.save(model, folder / layout.GRAPH)
    location = {"offset": content.index(table.raw_data), "width": table.dims[1], "file_size": len(content)}
    (folder / layout.WORD_TABLE).write_text(json.dumps(location), encoding="ascii")
