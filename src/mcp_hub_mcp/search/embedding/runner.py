"""A process that runs a built model until its input closes.

It sends the model's identity, then answers each line, a JSON list of texts, with their float32 vectors.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.child import Send, run_as_child
from mcp_hub_mcp.search.embedding import layout


def serve(folder: Path, send: Send) -> None:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # indexing takes one core and leaves the rest to the user
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    try:
        identity = (folder / layout.IDENTITY).read_bytes()
        session = onnxruntime.InferenceSession(folder / layout.GRAPH, options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(str(folder / layout.TOKENIZER))
    except Exception as error:  # neither library's errors have a narrower base
        (folder / layout.IDENTITY).unlink(missing_ok=True)
        raise OperatorError(f"The cached model did not load, and will be built again: {error}") from error
    send(identity)

    def embedded(text: str) -> bytes:
        ids = np.array(tokenizer.encode(text).ids, np.int64)
        return bytes(session.run(None, {"ids": ids})[0].astype("<f4").tobytes())

    # A query comes in several readings, which may use a second core. Indexing sends one text at a time.
    with ThreadPoolExecutor(2) as threads:
        for line in sys.stdin.buffer:
            texts = json.loads(line)
            send(b"".join((threads.map if len(texts) > 1 else map)(embedded, texts)))


if __name__ == "__main__":
    run_as_child(lambda send: serve(Path(sys.argv[1]), send))
