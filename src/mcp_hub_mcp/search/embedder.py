"""The process's one embedding model: loaded in the background, and tried again when it fails."""

import asyncio
import itertools
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn, Self

import numpy as np

from mcp_hub_mcp.child import Child, spawn
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.network import Network
from mcp_hub_mcp.search.calibration import TEXTS, Floats, Scale
from mcp_hub_mcp.search.model import layout
from mcp_hub_mcp.search.vectors import VectorCache

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 5, 1800
_LONGEST_TEXT = 8000  # characters; more than any supported model reads


@dataclass(frozen=True, slots=True)
class ModelStatus:
    state: Literal["off", "loading", "ready", "failed"]
    model: str | None
    reason: str | None = None  # for "failed": the cause and the fix
    step: str | None = None  # for "loading": what is being done, such as "downloading"


class _Request(NamedTuple):
    background: bool
    turn: int
    texts: Sequence[str]
    answer: asyncio.Future[Floats | None]


class Embedder:
    """Shared by every index. `model` is a name on Hugging Face, a folder, or None for keywords only."""

    def __init__(self, model: str | None, cache_dir: Path, network: Network | None = None) -> None:
        self.status = ModelStatus("loading", model, step="starting") if model else ModelStatus("off", None)
        self.identity = ""  # once ready: vectors can be compared only if they were made under the same one
        self.scale: Scale | None = None  # once ready
        self.cache = VectorCache(cache_dir / "vectors.sqlite3")
        self._cache_dir = cache_dir
        self._network = network or Network()
        self._requests: asyncio.PriorityQueue[_Request] = asyncio.PriorityQueue()
        self._turns = itertools.count()
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        if self.status.model:
            self._task = asyncio.create_task(self._keep_running(self.status.model))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._announce(ModelStatus("off", self.status.model))
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def until(self, *states: str) -> ModelStatus:
        while self.status.state not in states:
            await self._changed.wait()
        return self.status

    async def embed(self, texts: Sequence[str], *, background: bool = False) -> Floats | None:
        """A unit vector for each text, or None without a model. Queries wait for a call: keep it short."""
        if self.status.state != "ready":
            return None
        answer: asyncio.Future[Floats | None] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait(_Request(background, next(self._turns), texts, answer))
        return await answer

    async def _keep_running(self, model: str) -> NoReturn:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                await self._serve(await self._built(model))
            except (OperatorError, OSError) as error:
                if self.status.state == "ready":
                    delay = _FIRST_RETRY_SECONDS
                if str(error) != self.status.reason:
                    logger.warning("Searching by keywords only, until the model can be loaded. %s", error)
                self._announce(ModelStatus("failed", model, reason=str(error)))
            await asyncio.sleep(delay)
            delay = min(delay * 4, _LAST_RETRY_SECONDS)

    async def _built(self, model: str) -> Path:
        folder = layout.built_folder(model, self._cache_dir)
        if not (folder / layout.IDENTITY).is_file():
            async with spawn("search.model.builder", model, str(folder), self._network.to_json()) as builder:
                while step := (await builder.receive()).decode():
                    self._report(step)
        return folder

    async def _serve(self, folder: Path) -> NoReturn:
        self._report("starting")
        async with spawn("search.model.runner", str(folder)) as runner:
            identity = (await runner.receive()).decode()
            if self.identity not in ("", identity):  # the indexes hold the first one's vectors
                raise OperatorError("The model's files changed while it was in use. Restart the server.")
            self.identity, self.scale = identity, Scale.measure(await _ask(runner, TEXTS))
            self._announce(ModelStatus("ready", self.status.model))
            logger.info("Embedding model %s: ready", self.status.model)
            while True:
                request = await self._requests.get()
                vectors = None
                try:
                    if not request.answer.cancelled():
                        vectors = await _ask(runner, request.texts)
                finally:
                    if not request.answer.done():
                        request.answer.set_result(vectors)

    def _report(self, step: str) -> None:
        # A retry leaves the failure on show, so that readiness does not flap while the network is down.
        if self.status.state == "loading":
            logger.info("Embedding model %s: %s", self.status.model, step)
            self._announce(ModelStatus("loading", self.status.model, step=step))

    def _announce(self, status: ModelStatus) -> None:
        self.status = status
        self._changed.set()
        self._changed = asyncio.Event()
        while status.state != "ready" and not self._requests.empty():
            answer = self._requests.get_nowait().answer
            if not answer.done():
                answer.set_result(None)


async def _ask(runner: Child, texts: Sequence[str]) -> Floats:
    line = json.dumps([text[:_LONGEST_TEXT] for text in texts], ensure_ascii=False)
    runner.send(line.encode(errors="replace"))  # the tokenizer refuses lone surrogates
    return np.frombuffer(await runner.receive(), "<f4").reshape(len(texts), -1)
