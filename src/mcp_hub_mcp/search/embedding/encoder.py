"""A built model, loaded into ONNX Runtime. Only the runner's process imports this."""

import json
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mcp_hub_mcp.search.embedding import layout
from mcp_hub_mcp.search.embedding.unigram import DiskTokenizer


class Encoder:
    """The tokenizer and graph of the built model in `folder`, in their compact form."""

    def __init__(self, folder: Path) -> None:
        compact = folder / layout.COMPACT
        self._word_table = _WordTable(folder / layout.GRAPH, compact / layout.WORD_TABLE)
        self._session = _load_graph(compact / layout.GRAPH)
        self._tokenize = _load_tokenizer(folder)

    def token_ids(self, text: str) -> list[int]:
        """Only for the thread that made the encoder."""
        return self._tokenize(text)

    def vector(self, token_ids: Sequence[int]) -> bytes:
        """One text's unit vector, as little-endian float32. Safe in any thread."""
        inputs = {
            layout.IDS_INPUT: np.array(token_ids, np.int64),
            layout.WORD_ROWS_INPUT: self._word_table.rows(token_ids),
        }
        (vector,) = self._session.run(None, inputs)
        return bytes(vector.astype("<f4").tobytes())


class _WordTable:
    """The int8 word embeddings, read row by row from where they lie in the whole graph's file.

    The file is not mapped into memory: the system maps 64 KB or more around each row that is touched, which soon
    makes most of the table resident.
    """

    def __init__(self, graph_file: Path, location_file: Path) -> None:
        location = json.loads(location_file.read_bytes())
        if graph_file.stat().st_size != location["file_size"]:
            raise ValueError(f"{graph_file.name} is damaged")
        self._offset: int = location["offset"]
        self._width: int = location["width"]
        self._file = graph_file.open("rb", buffering=0)  # open for as long as the process lives
        self._lock = threading.Lock()  # threads share the file's position, and Windows has no `os.pread`

    def rows(self, token_ids: Sequence[int]) -> NDArray[np.int8]:
        content = bytearray()
        with self._lock:
            for token_id in token_ids:
                self._file.seek(self._offset + token_id * self._width)
                content += self._file.read(self._width)
        return np.frombuffer(content, np.int8).reshape(len(token_ids), self._width)


def _load_graph(file: Path) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # indexing takes one core and leaves the rest to the user
    options.enable_mem_pattern = False  # it would keep a memory plan for every length of text
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def _load_tokenizer(folder: Path) -> Callable[[str], list[int]]:
    vocabulary = folder / layout.COMPACT / layout.VOCABULARY
    if vocabulary.is_file():
        return DiskTokenizer(vocabulary).token_ids
    tokenizer = Tokenizer.from_file(str(folder / layout.TOKENIZER))
    return lambda text: tokenizer.encode(text).ids
