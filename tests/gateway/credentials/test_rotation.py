"""Changing the secret key while replicas that have only one of the two go on working."""

import time

import pytest

from mcp_hub_mcp.gateway.credentials.rotation import census, reseal
from mcp_hub_mcp.gateway.credentials.sealing import Sealer
from tests.gateway.credentials.support import ADA, ADA_KEY, BOB, WIKI

OLD, NEW = "o" * 32, "n" * 32


def sealer(*keys):
    return Sealer(lambda: [key.encode() for key in keys])


@pytest.mark.parametrize("place", ["sqlite", "postgres"], indirect=True)
async def test_each_replica_opens_what_its_neighbours_write_at_every_step(upstream, replica, monkeypatch):
    before = await replica(secret_key=OLD)
    during = await replica(secret_key=NEW, old_secret_key=OLD)
    after = await replica(secret_key=NEW)
    store, clock, now = before.store, [0], time.time
    monkeypatch.setattr(time, "time", lambda: now() + clock[0])

    async def all_work(*replicas):
        for it in (*replicas, *replicas):
            clock[0] += 700  # so each renews Bob's token, and writes it for the next
            assert "ada" in await it.whoami(ADA, upstream.keyed)
            assert "bob" in await it.whoami(BOB, upstream.plain)

    await before.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
    await before.authorize(upstream, BOB)
    await reseal(store, sealer(NEW))  # by someone who forgot the old key
    assert await store.read(census, sealer(NEW)) == (2, 0, 2)
    assert await store.read(census, sealer(NEW, OLD)) == (2, 2, 0)

    await reseal(store, sealer(NEW, OLD))
    await reseal(store, sealer(OLD))  # a replica that has yet to get the new key
    assert await store.read(census, sealer(NEW, OLD)) == (2, 0, 0)
    await all_work(during, before)
    assert await store.read(census, sealer(NEW, OLD)) == (2, 1, 0)

    await reseal(store, sealer(NEW, OLD))
    await all_work(after, during)
    await reseal(store, sealer(NEW))
    assert await store.read(census, sealer(OLD)) == (2, 0, 2)
    await all_work(after)


async def test_resealing_does_not_bring_back_what_a_user_has_replaced_meanwhile(
    upstream, replica, monkeypatch
):
    before, during = await replica(secret_key=OLD), await replica(secret_key=NEW, old_secret_key=OLD)
    await before.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": "an earlier key"})
    write = during.store.write

    async def write_late(*args):
        await before.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
        await write(*args)

    monkeypatch.setattr(during.store, "write", write_late)
    await reseal(during.store, sealer(NEW, OLD))
    assert "ada" in await before.whoami(ADA, upstream.keyed)
