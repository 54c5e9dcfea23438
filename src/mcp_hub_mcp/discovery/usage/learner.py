"""Keeps what this process has learned in step with the choices in the store."""

import asyncio
import logging
import time
from collections.abc import Hashable, Sequence
from typing import NoReturn

import numpy as np

from mcp_hub_mcp.discovery.search.learned import LearnedScorer, PastChoice, Profile, profile_of
from mcp_hub_mcp.discovery.search.needs import read_request
from mcp_hub_mcp.discovery.search.similarity import unit
from mcp_hub_mcp.discovery.usage import reads, writes
from mcp_hub_mcp.discovery.usage.reads import StoredChoice, Tally
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.model import ServerKey

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
# After catching up for this long, searches get what there is, and the newest choices get their turn.
_ROUND_SECONDS = 2
_HALF_LIVES_KEPT = 3  # so a choice has faded to an eighth when it is removed
_STORED_FLOAT = "<f2"


class Learner:
    """Follows the store, embeds the queries that have no vector of this model, and offers the result as `learned`.

    `days` is how long a choice is kept.
    """

    def __init__(self, store: Store, embedder: Embedder, days: int) -> None:
        self.learned: LearnedScorer | None = None  # replaced whole, so any thread may read it
        self.is_loading = True  # until it has first caught up with the store, or failed to
        self._store = store
        self._embedder = embedder
        self._half_life = days * writes.DAY / _HALF_LIVES_KEPT
        self._profiles: dict[Hashable, Profile] = {}
        self._tallies: dict[ServerKey, Tally] = {}  # of the choices that each profile was made from
        self._revision: int | None = None  # of the store, when it was last caught up with
        self._model = ""  # the identity of the model whose vectors the profiles have

    async def run(self) -> NoReturn:
        await self._embedder.until("ready", "failed", "off")
        outage = Outage(logger, "Nothing new is learned from use for now.")
        while True:
            try:
                with outage.attempt():
                    while not await self._learn_for_a_round():
                        pass
            finally:
                self.is_loading = False
            await asyncio.sleep(_POLL_SECONDS)

    async def _learn_for_a_round(self) -> bool:
        """Updates the profiles of servers whose choices have changed. Says whether it got through them all."""
        # A model that stops is not forgotten, but the choices made meanwhile lack their vectors.
        model = self._embedder.identity if self._embedder.status.state == "ready" else ""
        if model != self._model:
            self._model, self._revision = model, None
            self._tallies.clear()
        revision = await self._store.read(reads.revision)
        if revision == self._revision:
            return True

        tallies = await self._store.read(reads.tallies)
        gone = self._profiles.keys() - tallies.keys()
        self._profiles = {key: profile for key, profile in self._profiles.items() if key not in gone}
        self._tallies = {key: tally for key, tally in self._tallies.items() if tallies.get(key) == tally}
        changed = sorted(tallies.keys() - self._tallies.keys(), key=tallies.__getitem__, reverse=True)

        deadline = time.monotonic() + _ROUND_SECONDS
        for key in changed:
            self._profiles[key] = await self._profile(key)
            self._tallies[key] = tallies[key]
            if time.monotonic() > deadline:
                break
        if changed or gone:
            self.learned = await asyncio.to_thread(self._summed_up)
        if len(self._tallies) < len(tallies):
            return False
        self._revision = revision
        return True

    def _summed_up(self) -> LearnedScorer | None:
        if not self._profiles:
            return None
        scale = self._embedder.scale
        return LearnedScorer(self._profiles, scale.mean_vector if scale else None, self._half_life)

    async def _profile(self, server: ServerKey) -> Profile:
        stored = await self._store.read(reads.choices_of, server, self._embedder.identity)
        new_vectors = await self._embed([choice for choice in stored if choice.vector is None])
        if new_vectors:
            await self._store.write(writes.save_vectors, self._model, list(new_vectors.items()))
        return await asyncio.to_thread(self._profile_from, stored, new_vectors)

    def _profile_from(self, stored: Sequence[StoredChoice], new_vectors: dict[int, bytes]) -> Profile:
        choices = []
        for choice in stored:
            packed = choice.vector or new_vectors.get(choice.id)
            vector = np.frombuffer(packed, _STORED_FLOAT).astype(np.float32) if packed else None
            choices.append(PastChoice(choice.chooser, choice.chosen_at, choice.query, vector))
        return profile_of(choices, self._half_life)

    async def _embed(self, choices: Sequence[StoredChoice]) -> dict[int, bytes]:
        """The vector of each choice's query, by id, made as a search makes it. There are none without a model."""
        by_query: dict[str, bytes] = {}
        for query in dict.fromkeys(choice.query for choice in choices if self._model):
            wordings = list(dict.fromkeys(read_request(query).wordings))
            vectors = await self._embedder.embed(wordings, background=True)
            if vectors is None:
                self._model = ""  # so that they are made once it is back
                return {}
            by_query[query] = unit(vectors.sum(axis=0)).astype(_STORED_FLOAT).tobytes()
        return {choice.id: by_query[choice.query] for choice in choices if choice.query in by_query}
