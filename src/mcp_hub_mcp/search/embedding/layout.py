"""The files of a published model and of a built one, and where in the cache a built one lives."""

import hashlib
import re
from pathlib import Path

from mcp_hub_mcp.errors import OperatorError

# A model as sentence-transformers publishes it.
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
POOLING = "1_Pooling/config.json"
MODULES = "modules.json"
LIMITS = "sentence_bert_config.json"

# A built model, which has a `TOKENIZER` too.
GRAPH = "model.onnx"
# A digest of graph and tokenizer, so that equal models share vectors wherever they were built.
IDENTITY = "identity.txt"
COMPACT = "compact"  # a subfolder, with the form that the runner loads

# That subfolder, which has a `GRAPH` of its own.
WORD_TABLE = "word_table.json"  # where the word embeddings lie in the built model's `GRAPH`
VOCABULARY = "vocabulary.sqlite3"  # only for a Unigram tokenizer

# The names of the graphs' inputs. Only the compact one has the second.
IDS_INPUT = "ids"
WORD_ROWS_INPUT = "word_rows"

# Raise it when the built graph or tokenizer changes. Every user then downloads and builds the model again.
_FORMAT = 1
_HUGGING_FACE_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def source_folder(model: str) -> Path | None:
    """The folder that `model` points to, or None where it is a name on Hugging Face."""
    try:
        path = Path(model).expanduser()
        if _HUGGING_FACE_NAME.fullmatch(model) and not (path / CONFIG).is_file():
            return None
        return path.resolve()
    except (RuntimeError, ValueError, OSError) as error:  # such as an unknown ~user, or a loop of links
        raise OperatorError("embedding.bad_path", model=model, problem=str(error).rstrip(".")) from None


def built_folder(model: str, cache_dir: Path) -> Path:
    """The folder in the cache for the built `model`. A source folder whose files change gets a new one."""
    origin = model
    if folder := source_folder(model):
        files = (folder / name for name in (WEIGHTS, TOKENIZER, CONFIG, POOLING, MODULES, LIMITS))
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
        origin = f"{folder} {stamps}"
    digest = hashlib.sha256(f"{_FORMAT} {origin!r}".encode()).hexdigest()[:12]
    return cache_dir / "models" / f"{Path(model).name[:60]}-{digest}"


def is_built(folder: Path) -> bool:
    """Whether a built model is there. Its folder appears whole, by a rename, or not at all."""
    return (folder / IDENTITY).is_file() and (folder / COMPACT).is_dir()
