"""The process's one embedding model: loaded in the background, watched, and replaced when it fails or freezes."""

import asyncio
import itertools
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn, Self

import numpy as np

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.child import Child, spawn
from mcp_hub_mcp.runtime.network import Network
from mcp_hub_mcp.search.calibration import TEXTS, Floats, Scale
from mcp_hub_mcp.search.embedding import layout
from mcp_hub_mcp.search.embedding.vectors import VectorCache

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 5, 1800
_START_SECONDS = 300  # to load a model that is already built
# An answer takes milliseconds. Once it is overdue searches go on by keywords, and later the process is replaced.
_OVERDUE_SECONDS, _FROZEN_SECONDS = 5, 10
_QUEUE_SECONDS = 10  # how long a query waits behind other queries
_IDLE_SECONDS = 2  # between checks on a process that has nothing to do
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
    """Turns texts into vectors, for every index.

    `model` is a name on Hugging Face, a folder, or None for keywords only.
    """

    def __init__(self, model: str | None, cache_dir: Path, network: Network | None = None) -> None:
        self.status = ModelStatus("loading", model, step="starting") if model else ModelStatus("off", None)
        self.identity = ""  # once ready: vectors can be compared only if they were made under the same one
        self.scale: Scale | None = None  # once ready
        self.cache = VectorCache(cache_dir / "vectors.sqlite3")
        self.background = Background()  # also for the indexes' embedding, which cannot outlast the model
        self._cache_dir = cache_dir
        self._network = network or Network()
        self._requests: asyncio.PriorityQueue[_Request] = asyncio.PriorityQueue()
        self._answering: asyncio.Future[Floats | None] | None = None  # what the process is working on
        self._turns = itertools.count()
        self._changed = asyncio.Event()
        self._has_served = False  # since the last failure

    async def __aenter__(self) -> Self:
        await self.background.__aenter__()
        if model := self.status.model:
            self.background.keep_running("embedding model", lambda: self._keep_loaded(model))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._announce(ModelStatus("off", self.status.model))
        await self.background.__aexit__()

    async def until(self, *states: str) -> ModelStatus:
        while self.status.state not in states:
            await self._changed.wait()
        return self.status

    async def embed(self, texts: Sequence[str], *, background: bool = False) -> Floats | None:
        """A unit vector for each text, or None if the model is missing or late.

        Queries wait for the call that is being answered, so keep each short.
        """
        if self.status.state != "ready":
            return None
        answer: asyncio.Future[Floats | None] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait(_Request(background, next(self._turns), texts, answer))
        try:
            async with asyncio.timeout(None if background else _QUEUE_SECONDS):
                return await answer
        except TimeoutError:
            return None

    async def _keep_loaded(self, model: str) -> NoReturn:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                await self._serve(await self._built(model))
            except (OperatorError, OSError) as error:
                if self._has_served:
                    self._has_served = False
                    delay = _FIRST_RETRY_SECONDS
                if str(error) != self.status.reason:
                    logger.warning("Searching by keywords only, until the model can be loaded. %s", error)
                self._announce(ModelStatus("failed", model, reason=str(error)))
            except Exception as error:
                reason = f"Loading or running it failed ({type(error).__name__}). The log says why."
                self._announce(ModelStatus("failed", model, reason=reason))
                raise
            await asyncio.sleep(delay)
            delay = min(delay * 4, _LAST_RETRY_SECONDS)

    async def _built(self, model: str) -> Path:
        """The built model's folder, after running the builder if anything is missing from it."""
        folder = layout.built_folder(model, self._cache_dir)
        if layout.is_compact(folder):
            return folder
        try:
            async with spawn(
                "search.embedding.builder", model, str(folder), self._network.to_json()
            ) as builder:
                while step := (await builder.receive()).decode():
                    self._report(step)
        except OperatorError as error:
            if not layout.is_built(folder):
                raise
            # Such as a read-only cache that an earlier release filled.
            logger.warning("The model will use more memory: its compact form could not be made. %s", error)
        return folder

    async def _serve(self, folder: Path) -> NoReturn:
        self._report("starting")
        async with spawn("search.embedding.runner", str(folder)) as runner:
            await self._calibrate(runner)
            self._has_served = True
            self._announce(ModelStatus("ready", self.status.model))
            logger.info("Embedding model %s: ready", self.status.model)
            while True:
                try:
                    async with asyncio.timeout(_IDLE_SECONDS):
                        request = await self._requests.get()
                except TimeoutError:
                    await self._ask_watched(runner, [])  # so that no caller has to find it dead
                    continue
                if not request.answer.done():
                    self._answering = request.answer
                    vectors = await self._ask_watched(runner, request.texts)
                    if not request.answer.done():
                        request.answer.set_result(_rows(vectors, len(request.texts)))

    async def _calibrate(self, runner: Child) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                identity = (await runner.receive()).decode()
                if self.identity not in ("", identity):  # the indexes hold the first one's vectors
                    raise OperatorError("The model's files changed while it was in use. Restart the server.")
                vectors = await _ask(runner, TEXTS)
        except TimeoutError:
            raise OperatorError(f"Its process did not load it within {_START_SECONDS} s.") from None
        self.identity, self.scale = identity, Scale.measure(_rows(vectors, len(TEXTS)))

    async def _ask_watched(self, runner: Child, texts: Sequence[str]) -> bytes:
        """Asks the process, and counts the model as failed for as long as the answer is overdue."""
        loop, model = asyncio.get_running_loop(), self.status.model

        def overdue() -> None:
            logger.warning("Searching by keywords only: the model's process is not answering.")
            self._announce(ModelStatus("failed", model, reason="Its process is not answering."))
            # Counted from now: if this whole machine was asleep, the process still gets its chance.
            deadline.reschedule(loop.time() + _FROZEN_SECONDS - _OVERDUE_SECONDS)

        alarm = loop.call_later(_OVERDUE_SECONDS, overdue)
        try:
            async with asyncio.timeout(None) as deadline:
                vectors = await _ask(runner, texts)
        except TimeoutError:
            raise OperatorError(
                f"Its process did not answer for {_FROZEN_SECONDS} s, and is being replaced."
            ) from None
        finally:
            alarm.cancel()
        if self.status.state == "failed":
            logger.info("Embedding model %s: answering again", model)
            self._announce(ModelStatus("ready", model))
        return vectors

    def _report(self, step: str) -> None:
        # A retry leaves the failure on show, so that readiness does not flap while the network is down.
        if self.status.state == "loading":
            logger.info("Embedding model %s: %s", self.status.model, step)
            self._announce(ModelStatus("loading", self.status.model, step=step))

    def _announce(self, status: ModelStatus) -> None:
        self.status = status
        self._changed.set()
        self._changed = asyncio.Event()
        if status.state != "ready":
            waiting = [self._requests.get_nowait().answer for _ in range(self._requests.qsize())]
            for answer in (self._answering, *waiting):
                if answer and not answer.done():
                    answer.set_result(None)


async def _ask(runner: Child, texts: Sequence[str]) -> bytes:
    line = json.dumps([text[:_LONGEST_TEXT] for text in texts], ensure_ascii=False)
    runner.send(line.encode(errors="replace"))  # the tokenizer refuses lone surrogates
    return await runner.receive()


def _rows(vectors: bytes, count: int) -> Floats:
    return np.frombuffer(vectors, "<f4").reshape(count, -1)
