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
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.child import Child, spawn
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.search.calibration import CALIBRATION_TEXTS, Floats, SimilarityScale
from mcp_hub_mcp.search.embedding import layout
from mcp_hub_mcp.search.embedding.vectors import VectorCache

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 5
_MAX_RETRY_SECONDS = 1800
_START_SECONDS = 300  # to load a model that is already built
# An answer takes milliseconds. Once it is overdue searches go on by keywords, and later the process is replaced.
_OVERDUE_SECONDS = 5
_FROZEN_SECONDS = 10
_QUEUE_SECONDS = 10  # how long a query waits behind other queries
_IDLE_SECONDS = 2  # between checks on a process that has nothing to do
_MAX_TEXT_CHARACTERS = 8000  # more than any supported model reads


@dataclass(frozen=True, slots=True)
class ModelStatus:
    """Whether the model can be used, and if not, why."""

    state: Literal["off", "loading", "ready", "failed"]
    model: str | None
    reason: Message | None = None  # for "failed": the cause and the fix
    step: str | None = None  # for "loading": what is being done, such as "downloading"


class _Request(NamedTuple):
    """Texts that wait for their vectors. Requests sort as tuples: queries first, and then by arrival."""

    background: bool
    arrival: int
    texts: Sequence[str]
    answer: asyncio.Future[Floats | None]


class Embedder:
    """Turns texts into vectors, for every index.

    `model` is a name on Hugging Face, a folder, or None for keywords only.
    """

    def __init__(self, model: str | None, cache_dir: Path, network: Network | None = None) -> None:
        self.status = ModelStatus("loading", model, step="starting") if model else ModelStatus("off", None)
        self.identity = ""  # set once ready; only vectors made under the same identity can be compared
        self.scale: SimilarityScale | None = None  # set once ready
        self.cache = VectorCache(cache_dir / "vectors.sqlite3")
        self.background = Background()  # also for the indexes' embedding, which cannot outlast the model
        self._cache_dir = cache_dir
        self._network = network or Network()
        self._requests: asyncio.PriorityQueue[_Request] = asyncio.PriorityQueue()
        self._current_answer: asyncio.Future[Floats | None] | None = None  # what the process is working on
        self._arrivals = itertools.count()
        self._status_changed = asyncio.Event()
        self._outage = Outage(logger, "Searching by keywords only, until the model can be loaded.")

    async def __aenter__(self) -> Self:
        await self.background.__aenter__()
        if model := self.status.model:
            self.background.keep_running("embedding model", lambda: self._keep_loaded(model))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._set_status(ModelStatus("off", self.status.model))
        await self.background.__aexit__()

    async def until(self, *states: str) -> ModelStatus:
        """Waits until the model is in one of these states."""
        while self.status.state not in states:
            await self._status_changed.wait()
        return self.status

    async def embed(self, texts: Sequence[str], *, background: bool = False) -> Floats | None:
        """A unit vector for each text, or None if the model is missing or late.

        A `background` call lets all others go first. Nothing interrupts the call that is being answered, so
        keep each call short.
        """
        if self.status.state != "ready":
            return None
        answer: asyncio.Future[Floats | None] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait(_Request(background, next(self._arrivals), texts, answer))
        try:
            async with asyncio.timeout(None if background else _QUEUE_SECONDS):
                return await answer
        except TimeoutError:
            return None

    async def _keep_loaded(self, model: str) -> NoReturn:
        """Builds and runs the model, and after each failure tries again, ever more slowly."""
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                await self._serve(await self._ensure_built(model))
            except (OperatorError, OSError) as error:
                if self._outage.failure is None:  # it has worked since the last failure, so try again soon
                    delay = _FIRST_RETRY_SECONDS
                failure = (
                    error
                    if isinstance(error, OperatorError)
                    else OperatorError("embedding.system_error", problem=str(error))
                )
                self._outage.note(failure)
                self._set_status(ModelStatus("failed", model, reason=failure.message))
            except Exception as error:
                reason = Message("embedding.fault", error_type=type(error).__name__)
                self._set_status(ModelStatus("failed", model, reason=reason))
                raise
            await asyncio.sleep(delay)
            delay = min(delay * 4, _MAX_RETRY_SECONDS)

    async def _ensure_built(self, model: str) -> Path:
        """The built model's folder, after running the builder if it is not there yet."""
        folder = layout.built_folder(model, self._cache_dir)
        if not layout.is_built(folder):
            async with spawn(
                "search.embedding.builder", model, str(folder), self._network.to_json()
            ) as builder:
                while step := (await builder.receive()).decode():
                    self._report_step(step)
        return folder

    async def _serve(self, folder: Path) -> NoReturn:
        """Starts the runner's process and passes requests to it, until it fails."""
        self._report_step("starting")
        async with spawn("search.embedding.runner", str(folder)) as runner:
            await self._calibrate(runner)
            self._outage.end()
            self._set_status(ModelStatus("ready", self.status.model))
            logger.info("Embedding model %s: ready", self.status.model)
            while True:
                try:
                    async with asyncio.timeout(_IDLE_SECONDS):
                        request = await self._requests.get()
                except TimeoutError:
                    await self._ask_with_watchdog(runner, [])  # notices a dead process before a query does
                    continue
                if not request.answer.done():  # otherwise its caller has given up
                    self._current_answer = request.answer
                    vectors = await self._ask_with_watchdog(runner, request.texts)
                    if not request.answer.done():
                        request.answer.set_result(_as_matrix(vectors, len(request.texts)))

    async def _calibrate(self, runner: Child) -> None:
        """Waits until the runner has loaded the model, and sets `identity` and `scale`."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                identity = (await runner.receive()).decode()
                if self.identity not in ("", identity):  # the indexes hold the first one's vectors
                    raise OperatorError("embedding.files_changed")
                vectors = await _ask(runner, CALIBRATION_TEXTS)
        except TimeoutError:
            raise OperatorError("embedding.slow_start", seconds=_START_SECONDS) from None
        self.identity = identity
        self.scale = SimilarityScale.measure(_as_matrix(vectors, len(CALIBRATION_TEXTS)))

    async def _ask_with_watchdog(self, runner: Child, texts: Sequence[str]) -> bytes:
        """Asks the process, and counts the model as failed for as long as the answer is overdue."""
        loop = asyncio.get_running_loop()
        model = self.status.model

        def overdue() -> None:
            logger.warning("Searching by keywords only: the model's process is not answering.")
            self._set_status(ModelStatus("failed", model, reason=Message("embedding.overdue")))
            # The deadline counts from now, so that a laptop waking from sleep does not kill a healthy process.
            deadline.reschedule(loop.time() + _FROZEN_SECONDS - _OVERDUE_SECONDS)

        overdue_timer = loop.call_later(_OVERDUE_SECONDS, overdue)
        try:
            async with asyncio.timeout(None) as deadline:
                vectors = await _ask(runner, texts)
        except TimeoutError:
            raise OperatorError("embedding.frozen", seconds=_FROZEN_SECONDS) from None
        finally:
            overdue_timer.cancel()
        if self.status.state == "failed":
            logger.info("Embedding model %s: answering again", model)
            self._set_status(ModelStatus("ready", model))
        return vectors

    def _report_step(self, step: str) -> None:
        # A retry leaves the failure on show, so that readiness does not flap while the network is down.
        if self.status.state == "loading":
            logger.info("Embedding model %s: %s", self.status.model, step)
            self._set_status(ModelStatus("loading", self.status.model, step=step))

    def _set_status(self, status: ModelStatus) -> None:
        """Wakes those who wait in `until`. Unless the model is ready, every open request is answered with None."""
        self.status = status
        self._status_changed.set()
        self._status_changed = asyncio.Event()
        if status.state != "ready":
            waiting = [self._requests.get_nowait().answer for _ in range(self._requests.qsize())]
            for answer in (self._current_answer, *waiting):
                if answer and not answer.done():
                    answer.set_result(None)


async def _ask(runner: Child, texts: Sequence[str]) -> bytes:
    line = json.dumps([text[:_MAX_TEXT_CHARACTERS] for text in texts], ensure_ascii=False)
    runner.send(line.encode(errors="replace"))  # the tokenizer refuses lone surrogates
    return await runner.receive()


def _as_matrix(vectors: bytes, count: int) -> Floats:
    return np.frombuffer(vectors, "<f4").reshape(count, -1)
