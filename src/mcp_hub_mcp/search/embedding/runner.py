"""The child process that runs a built model until its input closes.

It sends the model's identity, then answers each line, a JSON list of texts, with their float32 vectors.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.child import Send, run_as_child
from mcp_hub_mcp.search.embedding import layout
from mcp_hub_mcp.search.embedding.encoder import Encoder


def serve(folder: Path, send: Send) -> None:
    try:
        identity = (folder / layout.IDENTITY).read_bytes()
        encoder = Encoder(folder)
    except Exception as error:  # the errors of ONNX Runtime and tokenizers have no narrower base class
        (folder / layout.IDENTITY).unlink(missing_ok=True)  # which marks the folder as not built
        raise OperatorError(f"The cached model did not load, and will be built again: {error}") from error
    send(identity)

    with ThreadPoolExecutor(2) as threads:
        for line in sys.stdin.buffer:
            tokenized = [encoder.token_ids(text) for text in json.loads(line)]
            # A query comes in several wordings, which may use a second core. Indexing sends one text at a time.
            if len(tokenized) > 1:
                send(b"".join(threads.map(encoder.vector, tokenized)))
            else:
                send(b"".join(map(encoder.vector, tokenized)))


if __name__ == "__main__":
    run_as_child(lambda send: serve(Path(sys.argv[1]), send))
