"""Once a server has been seen, no other launch of it is called, exported or offered without a warning, until
someone accepts it. Hypothesis mixes everything that can happen to two replicas, their store and their Hub."""

import json
import re
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.exports.registry.service import ServedRegistry
from mcp_hub_mcp.usecases.approve import approve, waiting_at
from mock_hub import MockHub, running
from mock_hub.state import register, sample_user
from tests.memory.support import Place
from tests.support.deployment import deployed
from tests.support.messages import says

DAY = 86_400
TABLES = [f"catalog_{name}" for name in ("servers", "baselines", "changes", "revision")]
ADDRESS = re.compile(r"https://\w+-v\d\.example")
REPLICAS = st.sampled_from([0, 1])
IDS = st.sampled_from([1, 2, 3])


class Deployment(RuleBasedStateMachine):
    """The server named `s7` is at https://s7-vN.example, so an address tells whose it is."""

    def __init__(self, place):
        super().__init__()
        place.file = place.folder / "catalog" / "mcp-hub-catalog.sqlite3"
        self.place, self.stack, self.numbers = place, ExitStack(), count(1)
        self.days, self.is_down, self.has_backup = -5000, False, False
        now = time.time
        self.stack.enter_context(patch("time.time", lambda: now() + self.days * DAY))
        self.portal = self.stack.enter_context(start_blocking_portal())
        self.hub = MockHub([])
        self.urls = [self.stack.enter_context(running(self.hub)) for _ in range(2)]
        self.accepted = set()  # every address that was a server's first, or that someone has approved
        self.displaced = {}  # by id, the server that had it before the Hub was restored
        self.add_server(1)
        self.lifetimes, self.replicas = [ExitStack(), ExitStack()], [None, None]
        for replica in (0, 1):
            self.stack.push(self.lifetimes[replica])
            self.restart(replica, hub=0)

    def teardown(self):
        self.stack.close()

    def add_server(self, server_id):
        number = next(self.numbers)
        address = f"https://s{number}-v0.example"
        listing = {"id": server_id, "name": f"s{number}", "protocol": "http", "server_url": f"{address}/mcp"}
        self.hub.users[number] = sample_user(number, f"owner{number}", f"Owner {number}")
        created_at = datetime.fromtimestamp(time.time() + 2 * number, UTC).isoformat()
        self.hub.servers[server_id] = register([listing]).servers[server_id] | {
            "owner_id": number,
            "created_at": created_at,
        }
        self.accepted.add(address)

    def let_idle_replicas_sync(self, first):
        """As they do by themselves every ten seconds."""
        for replica in (first, 1 - first, first):
            self.portal.call(self.replicas[replica].catalog.sync_history)

    # The Hub

    @rule(server_id=IDS, replica=REPLICAS, by_list=st.booleans())
    def list_a_server(self, server_id, replica, by_list):
        """One that takes a known id comes with a restore of the Hub."""
        if known := self.hub.servers.get(server_id):
            self.displaced[server_id] = known
        self.add_server(server_id)
        if by_list or known:
            self.refresh(replica)
        else:
            self.portal.call(self.replicas[replica].details, server_id)

    @rule(server_id=IDS)
    def restore_the_hub_again(self, server_id):
        if server_id in self.displaced:
            self.hub.servers[server_id], self.displaced[server_id] = (
                self.displaced[server_id],
                self.hub.servers[server_id],
            )

    @rule(server_id=IDS, version=st.integers(0, 2), replica=st.none() | REPLICAS)
    def edit(self, server_id, version, replica):
        if server := self.hub.servers.get(server_id):
            server["server_url"] = f"https://{server['name']}-v{version}.example/mcp"
        if replica is not None:
            self.refresh(replica)

    @rule(server_id=IDS, status=st.sampled_from(["approved", "rejected"]))
    def set_status(self, server_id, status):
        if server := self.hub.servers.get(server_id):
            server["status"] = status

    # The replicas

    @rule(replica=REPLICAS)
    def refresh(self, replica):
        self.portal.call(self.replicas[replica].refresh)

    @rule(replica=REPLICAS, hub=st.sampled_from([0, 1]))
    def restart(self, replica, hub):
        """With the other `hub`, the Hub has moved."""
        self.lifetimes[replica].close()
        app = deployed(
            self.place.folder,
            url=self.urls[hub],
            database_url=self.place.url,
            cache_dir=self.place.folder / f"cache-{replica}",
            toolsets="catalog,gateway",
            connect_hosts="*.example",
        )
        self.replicas[replica] = self.lifetimes[replica].enter_context(
            self.portal.wrap_async_context_manager(app)
        )

    @rule(server_id=IDS, replica=REPLICAS)
    def approve(self, server_id, replica):
        services = self.replicas[replica].services
        with suppress(ExpectedError):
            shown = self.portal.call(waiting_at, services, str(server_id))
            self.portal.call(approve, services, shown, Identity())
            self.accepted.update(ADDRESS.findall(shown.server.launches[0].url))
            assert self.portal.call(waiting_at, services, str(server_id)).is_empty or self.is_stale(
                shown.server
            )

    def is_stale(self, server):
        return self.hub.servers[server.id]["server_url"] != server.launches[0].url

    @rule(days=st.sampled_from([31, 400]))
    def let_time_pass(self, days):
        self.days = min(0, self.days + days)

    # The store

    @rule(first=REPLICAS)
    def begin_or_end_an_outage(self, first):
        old, new = ("away", "catalog_revision") if self.is_down else ("catalog_revision", "away")
        self.place.sql(f"ALTER TABLE {old} RENAME TO {new}")
        self.is_down = not self.is_down
        self.let_idle_replicas_sync(first)

    @precondition(lambda self: not self.is_down)
    @rule()
    def back_up(self):
        for table in TABLES:
            self.place.sql(f"DROP TABLE IF EXISTS saved_{table}")
            self.place.sql(f"CREATE TABLE saved_{table} AS SELECT * FROM {table}")
        self.has_backup = True

    @precondition(lambda self: not self.is_down)
    @rule(first=REPLICAS, is_lost=st.booleans(), while_stopped=st.booleans())
    def restore_or_lose_the_store(self, first, is_lost, while_stopped):
        if while_stopped:
            self.lifetimes[first].close()
        for table in TABLES[:-1]:
            self.place.sql(f"DELETE FROM {table}")
            if self.has_backup and not is_lost:
                self.place.sql(f"INSERT INTO {table} SELECT * FROM saved_{table}")
        revision = "(SELECT revision FROM saved_catalog_revision)" if self.has_backup and not is_lost else 0
        self.place.sql(f"UPDATE catalog_revision SET revision = {revision}")
        if while_stopped:
            self.restart(first, hub=0)
        self.let_idle_replicas_sync(first)

    @invariant()
    def nothing_unaccepted_is_used_in_silence(self):
        for app in self.replicas:
            assert self.portal.call(self.used_in_silence, app) <= self.accepted

    async def used_in_silence(self, app):
        """The addresses that a replica calls, exports, or offers without a warning."""
        services, used = app.services, []
        for server_id in list(self.hub.servers):
            with suppress(ExpectedError):
                config = await app.call("get_install_config", server_id=server_id, client="roo")
                warnings = config.get("warnings", ())
                if not says(warnings, "warning.launch_changed") and not says(
                    warnings, "warning.changes_unknown"
                ):
                    used.append(config.get("snippet", ""))
            with suppress(ExpectedError):
                used.append(
                    (await services.gateway.launch_of((await services.catalog.by_id(server_id)).server)).url
                )
        with suppress(ExpectedError):
            rows = json.loads(await ServedRegistry(services.catalog, services.index, None).servers({}))
            for row in rows["servers"]:
                used.append(address := row["server"]["remotes"][0]["url"])
                assert address.startswith(f"https://{row['server']['title']}-")
        return set(ADDRESS.findall(" ".join(used)))


def test_no_launch_is_used_in_silence_before_it_is_accepted(database, tmp_path):
    folders = count()
    run_state_machine_as_test(
        lambda: Deployment(Place(tmp_path / str(next(folders)), database)),
        settings=settings(
            max_examples=12,
            stateful_step_count=25,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
