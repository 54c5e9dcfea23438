"""Where a built model lives in the cache, and what its folder holds."""

import hashlib
import re
from pathlib import Path

from mcp_hub_mcp.errors import OperatorError

GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
IDENTITY = "identity.txt"  # a digest of the two above, so equal models share vectors wherever they were built

WEIGHTS = "model.safetensors"
CONFIG = "config.json"
POOLING = "1_Pooling/config.json"
MODULES = "modules.json"
LIMITS = "sentence_bert_config.json"

_FORMAT = 1  # raise it when the builder's output changes


def source_folder(model: str) -> Path | None:
    """The folder that `model` points to, or None where it is a name on Hugging Face."""
    try:
        path = Path(model).expanduser()
        if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model) and not (path / CONFIG).is_file():
            return None
        return path.resolve()
    except (RuntimeError, ValueError, OSError) as error:  # such as an unknown ~user, or a loop of links
        raise OperatorError(
            f"Bad setting MCP_HUB_EMBEDDING_MODEL: {model} is not a usable path ({str(error).rstrip('.')})."
        ) from None


def built_folder(model: str, cache_dir: Path) -> Path:
    """It appears whole, by a rename, or not at all. A source folder whose files change gets a new one."""
    origin = model
    if folder := source_folder(model):
        files = (folder / name for name in (WEIGHTS, TOKENIZER, CONFIG, POOLING, MODULES, LIMITS))
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
        origin = f"{folder} {stamps}"
    digest = hashlib.sha256(f"{_FORMAT} {origin!r}".encode()).hexdigest()[:12]
    return cache_dir / "models" / f"{Path(model).name[:60]}-{digest}"
