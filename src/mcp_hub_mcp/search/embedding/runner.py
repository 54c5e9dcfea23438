"""The child process that runs a built model until its input closes.

It sends the model's identity, then answers each line, a JSON list of texts, with their float32 vectors.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.child import Send, run_as_child
from mcp_hub_mcp.search.embedding import layout
from mcp_hub_mcp.search.embedding.encoder import Encoder

_CACHED_VECTORS = 64
_MAX_CACHED_TOKENS = 5  # with the two that go around every text


def serve(folder: Path, send: Send) -> None:
    try:
        identity = (folder / layout.IDENTITY).read_bytes()
        encoder = Encoder(folder)
    except Exception as error:  # the errors of ONNX Runtime and tokenizers have no narrower base class
        (folder / layout.IDENTITY).unlink(missing_ok=True)  # which marks the folder as not built
        raise OperatorError("embedding.damaged_cache", problem=str(error)) from error
    send(identity)

    # Very short texts, such as "filesystem", recur in many queries, so their vectors are kept.
    recurring_vector = lru_cache(_CACHED_VECTORS)(encoder.vector)

    def vector_of(token_ids: list[int]) -> bytes:
        is_short = len(token_ids) <= _MAX_CACHED_TOKENS
        return recurring_vector(tuple(token_ids)) if is_short else encoder.vector(token_ids)

    with ThreadPoolExecutor(2) as threads:
        for line in sys.stdin.buffer:
            texts = json.loads(line)
            # A query comes in several wordings, which may use a second core. Indexing sends one text at a time.
            run = threads.map if len(texts) > 1 else map
            send(b"".join(run(vector_of, map(encoder.token_ids, texts))))


if __name__ == "__main__":
    run_as_child(lambda send: serve(Path(sys.argv[1]), send))
