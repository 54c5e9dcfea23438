"""Fetching, building and running a model. Faults are staged with a tiny one on a stand-in hub."""

import asyncio
import hashlib
import json
import shutil
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime import child
from mcp_hub_mcp.runtime.background import crashed_tasks
from mcp_hub_mcp.search import Embedder, Entry, Index, Query
from mcp_hub_mcp.search.calibration import CALIBRATION_TEXTS
from mcp_hub_mcp.search.embedding import embedder as embedder_module
from mcp_hub_mcp.search.embedding import layout
from tests.support.models import SHARED, SMALL, cache_with
from tests.support.product import unavailable

pytestmark = pytest.mark.asyncio(loop_scope="module")

WIDTH = 16
posix_only = pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="Windows cannot freeze a process")


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value), encoding="utf-8")


@pytest.fixture
def tiny(tmp_path):
    """A one-layer model with random weights, laid out as sentence-transformers publishes one."""
    folder, chance = tmp_path / "tiny model", np.random.default_rng(0)
    write_json(
        folder / "config.json", {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2}
    )
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_mean_tokens": True})
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in ("?", "^", "red", "blue")], 0, False))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("^ $A", special_tokens=[("^", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    layer = "encoder.layer.0"
    shapes = {
        f"embeddings.{kind}_embeddings.weight": (8, WIDTH) for kind in ("word", "position", "token_type")
    }
    dense = ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense")
    for name in (*dense, "intermediate.dense", "output.dense"):
        shapes |= {f"{layer}.{name}.weight": (WIDTH, WIDTH), f"{layer}.{name}.bias": (WIDTH,)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.{part}": (WIDTH,) for part in ("weight", "bias")}
    weights = {name: chance.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def hub(tiny, monkeypatch):
    """Serves `tiny` under any name. `mode` is "up", "refusing", or "stalling" halfway through the weights."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = tiny / self.path.partition("/resolve/")[2].partition("/")[2]
            body = file.read_bytes() if file.is_file() else b""
            self.send_response(403 if server.mode == "refusing" else 200 if body else 404)
            if not body and server.mode != "refusing":
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            weights = self.path.endswith(".safetensors")
            server.downloads += weights
            if weights and server.mode == "stalling":
                self.wfile.write(body[: len(body) // 2])
                server.stalled.set()
                self.rfile.read()  # until the client is gone
            else:
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.downloads, server.stalled = "up", 0, threading.Event()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def outcome(embedder, *states):
    async with asyncio.timeout(60):
        return await embedder.until(*(states or ("ready", "failed")))


async def test_the_built_graph_agrees_with_the_published_one(small):
    try:
        graph, vocabulary = (
            hf_hub_download("Xenova/all-MiniLM-L6-v2", file, local_dir=SHARED / "published")
            for file in ("onnx/model.onnx", "tokenizer.json")
        )
    except OSError as error:
        unavailable(f"The published graph could not be downloaded: {error}")
    session, tokenizer = onnxruntime.InferenceSession(graph), Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    # The last text runs past the 128 tokens at which the published tokenizer stops.
    texts = ["Slack", "List the pods of a cluster, with their age.", " ".join(CALIBRATION_TEXTS)]
    for text, ours in zip(texts, await small.embed(texts), strict=True):
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        theirs = session.run(None, inputs)[0][0].mean(axis=0)
        assert ours @ theirs / np.linalg.norm(theirs) > 0.99


async def test_a_folder_needs_no_network_and_is_built_again_when_it_changes(tiny, hub, tmp_path):
    hub.mode, identities = "refusing", set()
    for pooling in ("mean_tokens", "cls_token"):
        write_json(tiny / "1_Pooling/config.json", {f"pooling_mode_{pooling}": True})
        async with Embedder(str(tiny), tmp_path / "cache") as embedder:
            assert (await outcome(embedder)).reason is None
            assert np.linalg.norm(await embedder.embed(["red", "blue " * 99]), axis=1) == pytest.approx(
                [1, 1]
            )
            identities.add(embedder.identity)
    assert len(identities) == 2


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("config.json", {"model_type": "mpnet"}, {"setting": "architecture", "value": "mpnet"}),
        (
            "1_Pooling/config.json",
            {"pooling_mode_max_tokens": True},
            {"setting": "pooling", "value": "max_tokens"},
        ),
    ],
)
async def test_an_unsupported_model_is_refused_by_name_before_its_weights_are_fetched(
    tiny, hub, tmp_path, file, content, named
):
    write_json(tiny / file, content)
    async with Embedder("sample/tiny", tmp_path / "cache") as embedder:
        assert (await outcome(embedder)).reason == Message("embedding.unsupported", **named)
    assert hub.downloads == 0


async def test_an_incomplete_cache_is_built_again_and_keeps_its_vectors(hub, tmp_path):
    async def identity_and_vector():
        async with Embedder("sample/tiny", tmp_path / "cache") as embedder:
            assert (await outcome(embedder)).reason is None
            return embedder.identity, (await embedder.embed(["red blue"])).tolist()

    expected = await identity_and_vector()
    folder = layout.built_folder("sample/tiny", tmp_path / "cache")
    shutil.rmtree(folder / layout.COMPACT)
    assert await identity_and_vector() == expected
    assert layout.is_built(folder)


async def test_a_missing_folder_is_named(tmp_path):
    async with Embedder(str(tmp_path / "absent"), tmp_path / "cache") as embedder:
        assert (await outcome(embedder)).reason == Message(
            "embedding.not_a_folder", path=str(tmp_path.resolve() / "absent")
        )


async def test_a_failed_download_leaves_keywords_and_is_tried_again(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(embedder_module, "_FIRST_RETRY_SECONDS", 0.01)
    hub.mode = "refusing"
    async with Embedder("sample/tiny", tmp_path / "cache") as embedder, Index(embedder, "colours") as index:
        await index.put([Entry(word, word, [word]) for word in ("red", "blue")])
        reason = (await outcome(embedder)).reason
        assert (reason.code, reason.params["model"]) == ("embedding.download_failed", "sample/tiny")
        ranking = await index.search(Query("red"))
        assert ([match.value for match in ranking.matches], index.indexing) == (["red"], False)
        assert ranking.notice.code == "ranking.model_not_loaded"
        hub.mode = "up"
        await outcome(embedder, "ready")
        await index.settled()
        assert index.progress == (2, 2)


async def test_after_a_kill_in_mid_download_two_starts_share_one_build(hub, tmp_path):
    hub.mode = "stalling"
    async with Embedder("sample/tiny", tmp_path / "cache"):  # leaving it kills the downloading process
        assert await asyncio.to_thread(hub.stalled.wait, 60)
    hub.mode, hub.downloads = "up", 0
    first, second = (Embedder("sample/tiny", tmp_path / "cache") for _ in range(2))
    async with first, second:
        assert [(await outcome(each)).state for each in (first, second)] == ["ready", "ready"]
    assert hub.downloads == 1
    assert not list((tmp_path / "cache").rglob("*.partial"))


@pytest.fixture
def started(monkeypatch):
    """The child processes started so far. A failed model is tried again at once."""
    monkeypatch.setattr(embedder_module, "_FIRST_RETRY_SECONDS", 0.01)
    processes, start = [], asyncio.create_subprocess_exec

    async def recording(*arguments, **options):
        processes.append(await start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recording)
    return processes


@pytest.mark.parametrize("file", ["model.onnx", "compact/vocabulary.sqlite3"])
async def test_a_dead_process_is_noticed_unasked_and_replaced_as_is_a_damaged_file(
    tiny, tmp_path, started, file
):
    async with Embedder(str(tiny), tmp_path / "cache") as embedder:
        await outcome(embedder, "ready")
        before = await embedder.embed(["red"])
        (layout.built_folder(str(tiny), tmp_path / "cache") / file).write_bytes(b"damaged")
        started[-1].kill()
        assert "process ended" in str((await outcome(embedder, "failed")).reason)
        assert await embedder.embed(["red"]) is None
        await outcome(embedder, "ready")
        assert np.array_equal(await embedder.embed(["red"]), before)


@posix_only
async def test_keywords_answer_while_the_process_is_frozen_and_it_is_replaced_if_it_stays_so(
    tiny, tmp_path, started, monkeypatch
):
    async def search_while_frozen(frozen_seconds):
        with monkeypatch.context() as impatient:
            impatient.setattr(embedder_module, "_OVERDUE_SECONDS", 0.1)
            impatient.setattr(embedder_module, "_FROZEN_SECONDS", frozen_seconds)
            runner.send_signal(signal.SIGSTOP)
            ranking = await index.search(Query("red"))
            assert [match.value for match in ranking.matches] == ["red"]
            assert ranking.notice.code == "ranking.model_stopped"
            assert embedder.status.state == "failed"

    async with Embedder(str(tiny), tmp_path / "cache") as embedder, Index(embedder, "colours") as index:
        await index.put([Entry(word, word, [word]) for word in ("red", "blue")])
        await index.settled()
        runner = started[-1]

        await search_while_frozen(600)
        runner.send_signal(signal.SIGCONT)
        await outcome(embedder, "ready")
        assert started[-1] is runner

        await search_while_frozen(0.2)
        await outcome(embedder, "ready")
        assert (runner.returncode, started[-1].returncode) == (-signal.SIGKILL, None)
        assert (await index.search(Query("red"))).notice is None


@posix_only
async def test_a_frozen_download_is_given_up(hub, tmp_path, started, monkeypatch):
    monkeypatch.setattr(child, "_FROZEN_SECONDS", 0.2)
    async with Embedder("sample/tiny", tmp_path / "cache") as embedder, asyncio.timeout(60):
        while not started:
            await asyncio.sleep(0)
        started[0].send_signal(signal.SIGSTOP)
        assert "no sign of life" in str((await outcome(embedder)).reason)
        assert started[0].returncode == -signal.SIGKILL


@pytest.mark.parametrize("model", ["~nosuchuser/x", "a\0b/", "loop/model/"])
async def test_a_path_that_leads_nowhere_fails_in_one_line(model, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    async with Embedder(model, tmp_path / "cache") as embedder:
        status = await outcome(embedder)
    assert (status.state, status.reason.code) == ("failed", "embedding.bad_path")
    assert [(record.levelname, record.exc_info) for record in caplog.records] == [("WARNING", None)]


async def test_a_fault_of_ours_while_loading_is_reported_and_tried_again(tiny, tmp_path, monkeypatch):
    async with Embedder(str(tiny), tmp_path / "cache") as embedder:
        with monkeypatch.context() as broken:
            broken.setattr(layout, "built_folder", None)
            assert (await outcome(embedder)).reason == Message("embedding.fault", error_type="TypeError")
        assert "embedding model" in crashed_tasks()
        await outcome(embedder, "ready")


async def test_running_the_model_leaves_no_telemetry_behind(tmp_path, monkeypatch):
    """Unless it is told not to, ONNX Runtime keeps a device id and a queue of events in the user's cache folder."""
    cache, home = cache_with(SMALL, tmp_path / "cache"), tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CACHE_HOME", "ORT_DISABLE_TELEMETRY", "CI"):
        monkeypatch.delenv(name, raising=False)
    async with Embedder(SMALL, cache) as embedder:
        assert (await embedder.until("ready", "failed")).state == "ready"
    assert list(home.iterdir()) == []
