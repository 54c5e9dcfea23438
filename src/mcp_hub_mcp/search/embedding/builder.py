"""The child process that downloads a model, or reads it from a folder, and leaves it built in the cache.

It sends the name of each step as it begins, and an empty frame when it is done.
"""

import hashlib
import json
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import onnx  # also teaches numpy the bfloat16 in which some weights are published
from filelock import FileLock
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.runtime.child import Send, run_as_child
from mcp_hub_mcp.search.embedding import layout, unigram
from mcp_hub_mcp.search.embedding.graph import Architecture, build_graph, detach_word_table

_FAMILIES = ("bert", "roberta", "xlm-roberta")
_USUAL_MAX_TOKENS = 512


def build(model: str, target: Path, network: Network, report: Send) -> None:
    """Builds the model into `target`, unless another process has done so meanwhile."""
    work = target.with_name(f"{target.name}.partial")
    work.parent.mkdir(parents=True, exist_ok=True)
    # The system frees the lock of a killed process, and the next one takes over what is in `work`.
    lock = FileLock(target.with_name(f"{target.name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except TimeoutError:
        report(b"waiting for another process to build it")
        held = lock.acquire()
    with held:
        if not layout.is_built(target):
            source = _find_source(model, work / "download", network, report)
            report(b"building")
            shutil.rmtree(work / "built", ignore_errors=True)  # what a killed process left
            try:
                _convert(source, work / "built")
            finally:
                shutil.rmtree(work / "download", ignore_errors=True)  # a damaged one must not be tried again
            _write_compact_form(work / "built")
            shutil.rmtree(target, ignore_errors=True)
            (work / "built").rename(target)
        shutil.rmtree(work, ignore_errors=True)
    report(b"")


def _find_source(model: str, download_folder: Path, network: Network, report: Send) -> Path:
    """The folder that holds the published model's files."""
    source = layout.source_folder(model)
    if source is None:
        return _from_hugging_face(model, download_folder, network, report)
    if not source.is_dir():
        raise OperatorError("embedding.not_a_folder", path=str(source))
    return source


def _from_hugging_face(name: str, folder: Path, network: Network, report: Send) -> Path:
    """The model's files: where Hugging Face's own cache has them, or else downloaded into `folder`."""
    # The library reads these as it is imported. Xet is a second HTTP client, which knows nothing of `network`.
    os.environ["HF_HUB_DISABLE_XET"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from mcp_hub_mcp.search.embedding.download import cached_folder, download

    if cached := cached_folder(name):
        return cached
    report(b"downloading")
    for leftover in folder.rglob("*.incomplete"):
        leftover.unlink()
    download(name, (layout.CONFIG, layout.MODULES, layout.POOLING, layout.LIMITS), folder, network)
    _read_architecture(folder)  # an unsupported model is refused before its large files are fetched
    download(name, (layout.TOKENIZER, layout.WEIGHTS), folder, network)
    return folder


def _convert(source: Path, folder: Path) -> None:
    """Writes the graph, tokenizer and identity of the published model in `source` into `folder`."""
    architecture = _read_architecture(source)
    weights = {
        name.removeprefix("bert.").removeprefix("roberta."): values
        for name, values in load_file(_required_file(source, layout.WEIGHTS)).items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(build_graph(weights, architecture), folder / layout.GRAPH)

    positions = len(weights["embeddings.position_embeddings.weight"]) - architecture.first_position
    del weights  # before the tokenizer takes as much memory again
    # Published tokenizers often pad, and cut texts shorter than the model was trained on.
    tokenizer = Tokenizer.from_file(str(_required_file(source, layout.TOKENIZER)))
    tokenizer.no_padding()
    trained_length = _read_json(source / layout.LIMITS).get("max_seq_length") or _USUAL_MAX_TOKENS
    tokenizer.enable_truncation(min(positions, trained_length))
    tokenizer.save(str(folder / layout.TOKENIZER), pretty=False)

    digest = hashlib.sha256()
    for name in (layout.GRAPH, layout.TOKENIZER):
        with (folder / name).open("r+b") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
            os.fsync(file.fileno())
    (folder / layout.IDENTITY).write_text(digest.hexdigest()[:32], encoding="ascii")


def _write_compact_form(built: Path) -> None:
    """Adds the files that let the model in `built` give the same vectors from far less memory.

    Nearly all of a multilingual model is its vocabulary: the tokenizer's pieces, and the word table with a row for
    each. A text needs only a few of either, so the compact form leaves both on disk. The system's file cache then
    holds the parts in use, once for all processes.
    """
    folder = built / layout.COMPACT
    folder.mkdir()
    _write_compact_graph(built / layout.GRAPH, folder)
    definition = json.loads((built / layout.TOKENIZER).read_bytes())
    if unigram.is_supported(definition):  # other kinds have small vocabularies, and are loaded whole
        unigram.write_vocabulary(definition, folder / layout.VOCABULARY)
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _write_compact_graph(whole_graph: Path, folder: Path) -> None:
    """Writes the graph without its word table, and where that table's bytes lie in the whole graph's file."""
    content = whole_graph.read_bytes()
    model = onnx.load_from_string(content)
    table = detach_word_table(model)
    onnx.save(model, folder / layout.GRAPH)
    location = {"offset": content.index(table.raw_data), "width": table.dims[1], "file_size": len(content)}
    (folder / layout.WORD_TABLE).write_text(json.dumps(location), encoding="ascii")


def _read_architecture(source: Path) -> Architecture:
    """Reads the model's configuration, and refuses whatever the graph cannot express."""
    config = _read_json(_required_file(source, layout.CONFIG))
    family = config.get("model_type")
    if family not in _FAMILIES:
        raise OperatorError("embedding.unsupported", setting="architecture", value=family)
    for key, supported in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if config.get(key, supported) != supported:
            raise OperatorError("embedding.unsupported", setting=key, value=config[key])
    for module in _read_json(source / layout.MODULES):
        kind = module["type"].rpartition(".")[2]
        if kind not in ("Transformer", "Pooling", "Normalize"):
            raise OperatorError("embedding.unsupported", setting="module", value=kind)
    pooling = _read_pooling(source)
    if pooling not in ("cls", "cls_token", "mean", "mean_tokens"):
        raise OperatorError("embedding.unsupported", setting="pooling", value=pooling)
    return Architecture(
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        first_position=0 if family == "bert" else config.get("pad_token_id", 1) + 1,
        pool_first_token=pooling.startswith("cls"),
    )


def _read_pooling(source: Path) -> str:
    """The model's pooling mode, or several joined by "+"."""
    # The file is required, since the wrong pooling gives vectors that look fine and rank badly.
    config = _read_json(_required_file(source, layout.POOLING))
    # It either names the mode, or has a flag for each.
    flagged = [
        key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]
    ]
    return config.get("pooling_mode") or "+".join(flagged)


def _required_file(source: Path, name: str) -> Path:
    if not (source / name).is_file():
        raise OperatorError("embedding.missing_file", file=name)
    return source / name


def _read_json(file: Path) -> Any:
    """The content of an optional JSON file, which is empty if the file is missing."""
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _exit_with_parent() -> None:
    """Ends this process as soon as the server's has ended, even in the middle of a download."""
    # On Windows a library cannot be loaded while a thread reads standard input, so the pipe moves off it.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(pipe, 1)  # returns when the parent's end closes
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    _exit_with_parent()
    run_as_child(lambda send: build(sys.argv[1], Path(sys.argv[2]), Network.from_json(sys.argv[3]), send))
