"""Once a server has been seen, no other launch of it is called, exported or offered without a warning, until
someone accepts it, and nothing that is accepted is held. Hypothesis mixes everything that can happen to two
replicas, their store and their Hub.

A run is short. So it plays all of `EVENTS`, in an order that Hypothesis draws: with a rule for each, most runs would
leave most of them out."""

import json
import os
import re
import shutil
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count, cycle
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.exports.registry.service import ServedRegistry
from mcp_hub_mcp.trust.pins.definitions import read_definitions
from mcp_hub_mcp.usecases.approve import approve, waiting_at
from mock_hub import MockHub, running
from mock_hub.state import register, sample_user
from tests.memory.support import Place
from tests.support.deployment import deployed
from tests.support.messages import says

DAY = 86_400
PINS = ["catalog_pinned_servers", "catalog_tool_definitions", "catalog_tool_sightings"]
HISTORY = ["catalog_servers", "catalog_baselines", "catalog_changes"]
ADDRESS = re.compile(r"https://\w+-v\d\.example")
EVENTS = [
    ("edit", {"step": 1}),
    ("edit", {"step": 2}),
    ("edit", {"step": 1, "is_read": False}),
    ("approve", {}),
    ("approve", {}),
    ("change_the_tool", {}),
    ("withdraw_and_list_again", {}),
    ("list_a_server_and_move_it", {"in_outage": False}),
    ("list_a_server_and_move_it", {"in_outage": True}),
    ("restore_the_hub", {"is_new": True}),
    ("restore_the_hub", {"is_new": False}),
    ("restart", {"hub": 0}),
    ("restart", {"hub": 1}),
    ("let_time_pass", {}),
    ("begin_an_outage", {}),
    ("back_up", {}),
    ("restore_the_store", {"stopped": 0}),
    ("restore_the_store", {"stopped": 2}),
    ("restore_the_store", {"stopped": 1, "is_lost": True}),
    ("restore_the_store", {"stopped": 2, "is_lost": True}),
    ("check_that_what_is_accepted_can_be_used", {}),
]


def address_of(server):
    return ADDRESS.match(server["server_url"])[0]


class Deployment(RuleBasedStateMachine):
    """The server named `s7` is at https://s7-vN.example, so an address tells whose it is."""

    def __init__(self, place):
        super().__init__()
        place.file = place.folder / "catalog" / "mcp-hub-catalog.sqlite3"
        self.place, self.stack, self.numbers = place, ExitStack(), count(1)
        self.days, self.is_down = -5000, False
        now = time.time
        self.stack.enter_context(patch("time.time", lambda: now() + self.days * DAY))
        self.portal = self.stack.enter_context(start_blocking_portal())
        self.hub = MockHub([])
        self.urls = [self.stack.enter_context(running(self.hub)) for _ in range(2)]
        self.accepted = {}  # by a server's name, its first address or the last that was approved
        self.displaced = {}  # by id, the server that had it before the Hub was restored
        self.tool, self.accepted_tools = 0, {0}  # versions of the one tool of the first server
        self.lifetimes, self.replicas = [ExitStack(), ExitStack()], [None, None]
        for lifetime in self.lifetimes:
            self.stack.push(lifetime)

    @initialize(events=st.permutations(EVENTS))
    def begin_with_a_hold(self, events):
        self.events = cycle(events)
        self.add_server(1)
        self.add_server(2)
        for replica in (0, 1):
            self.start(replica, hub=0)
        self.list_tools(0)
        self.back_up(0, 1)
        self.edit(0, 1, step=1)
        self.change_the_tool(0, 1)

    @rule(replica=st.sampled_from([0, 1]), server_id=st.sampled_from([1, 2]))
    def happen(self, replica, server_id):
        name, details = next(self.events)
        note(f"# {name} {details}")
        getattr(self, name)(replica, server_id, **details)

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
        self.accepted[f"s{number}"] = address

    def start(self, replica, hub):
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

    def refresh(self, replica):
        self.portal.call(self.replicas[replica].refresh)

    def let_idle_replicas_sync(self, first):
        """As they do by themselves every ten seconds."""
        for replica in (first, 1 - first, first):
            self.portal.call(self.replicas[replica].catalog.sync_history)
            self.portal.call(self.replicas[replica].services.pins.sync)

    def list_tools(self, replica):
        """The names of those that are held."""
        tool = {"name": "read", "description": f"Version {self.tool}.", "inputSchema": {"type": "object"}}
        pins = self.replicas[replica].services.pins
        return self.portal.call(pins.find_held, "hub:1", "local", read_definitions([tool]).values())

    def set_outage(self, is_down, first=0):
        if is_down != self.is_down:
            old, new = ("catalog_revision", "away") if is_down else ("away", "catalog_revision")
            self.place.sql(f"ALTER TABLE {old} RENAME TO {new}")
            self.is_down = is_down
            self.let_idle_replicas_sync(first)

    # Events at the Hub and its servers

    def edit(self, replica, server_id, step, is_read=True):
        server = self.hub.servers[server_id]
        version = (int(address_of(server).removesuffix(".example")[-1]) + step) % 3
        server["server_url"] = f"https://{server['name']}-v{version}.example/mcp"
        if is_read:
            self.refresh(replica)

    def change_the_tool(self, *_):
        self.tool += 1

    def withdraw_and_list_again(self, replica, server_id):
        for status in ("rejected", "approved"):
            self.hub.servers[server_id]["status"] = status
            self.refresh(replica)
            self.let_time_pass()

    def list_a_server_and_move_it(self, replica, _, in_outage):
        """In an outage, more reads follow than a replica keeps. Otherwise it is first seen by its id."""
        self.set_outage(in_outage)
        self.refresh(replica)
        self.add_server(server_id := max(self.hub.servers) + 1)
        if in_outage:
            self.refresh(replica)
        else:
            self.portal.call(self.replicas[replica].details, server_id)
        self.edit(replica, server_id, step=1)
        for _ in range(5 if in_outage else 0):
            self.refresh(replica)
        self.set_outage(False, first=replica)

    def restore_the_hub(self, replica, server_id, is_new):
        """The id is now a new server's, or again the one's that had it before."""
        earlier, self.displaced[server_id] = self.displaced.get(server_id), self.hub.servers[server_id]
        if earlier and not is_new:
            self.hub.servers[server_id] = earlier
        else:
            self.add_server(server_id)
        self.refresh(replica)

    # Events at the replicas

    def restart(self, replica, _, hub):
        """With the other `hub`, the Hub has moved."""
        self.lifetimes[replica].close()
        self.start(replica, hub)

    def approve(self, replica, server_id):
        services = self.replicas[replica].services
        self.refresh(replica)  # as the command begins by reading the Hub
        try:
            shown = self.portal.call(waiting_at, services, str(server_id))
        except ExpectedError:
            assert self.is_down
            return
        self.portal.call(approve, services, shown, Identity())
        server = self.hub.servers[server_id]
        self.accepted[server["name"]] = address_of(server)
        if server["name"] == "s1":
            self.accepted_tools.add(self.tool)
        self.let_idle_replicas_sync(replica)
        self.check_that_what_is_accepted_can_be_used(1 - replica, server_id)

    def let_time_pass(self, *_):
        self.days += 400

    # Events at the store

    def begin_an_outage(self, replica, _):
        """It lasts until an event that needs the store."""
        self.set_outage(True, replica)

    def back_up(self, replica, _):
        self.set_outage(False, replica)
        for table in (*HISTORY, *PINS, "catalog_revision"):
            self.place.sql(f"DROP TABLE IF EXISTS saved_{table}")
            self.place.sql(f"CREATE TABLE saved_{table} AS SELECT * FROM {table}")

    def restore_the_store(self, replica, _, stopped, is_lost=False):
        """While so many replicas are `stopped`. One alone also loses its cache."""
        self.set_outage(False, replica)
        order = (replica, 1 - replica)
        self.let_idle_replicas_sync(replica)
        for each in order[:stopped]:
            self.lifetimes[each].close()
        if stopped == 1:
            shutil.rmtree(self.place.folder / f"cache-{replica}")
        for table in HISTORY + PINS:
            self.place.sql(f"DELETE FROM {table}")
            if not is_lost:
                self.place.sql(f"INSERT INTO {table} SELECT * FROM saved_{table}")
        revision = 0 if is_lost else "(SELECT revision FROM saved_catalog_revision)"
        self.place.sql(f"UPDATE catalog_revision SET revision = {revision}")
        for each in order[:stopped]:
            self.start(each, hub=0)
        self.list_tools(replica)
        self.let_idle_replicas_sync(replica)

    # What must hold

    @invariant()
    def nothing_unaccepted_is_used_in_silence(self):
        for app in self.replicas:
            for addresses in self.portal.call(self.used_in_silence, app):
                assert addresses <= set(self.accepted.values())

    @invariant()
    def a_tool_is_held_unless_it_is_accepted(self):
        for replica in (0, 1):
            assert bool(self.list_tools(replica)) == (self.tool not in self.accepted_tools)

    def check_that_what_is_accepted_can_be_used(self, replica, _):
        """By a replica that has the store, and has read the Hub."""
        self.set_outage(False, replica)
        self.refresh(replica)
        accepted = {self.accepted[server["name"]] for server in self.hub.servers.values()}
        as_listed = accepted & set(map(address_of, self.hub.servers.values()))
        used = self.portal.call(self.used_in_silence, self.replicas[replica])
        assert used == [as_listed, as_listed, accepted]

    async def used_in_silence(self, app):
        """The addresses that a replica offers without a warning, those that it calls, and those that it exports."""
        services, offered, called, exported = app.services, [], [], []
        for server_id in list(self.hub.servers):
            with suppress(ExpectedError):
                config = await app.call("get_install_config", server_id=server_id, client="roo")
                codes = "warning.launch_changed", "warning.changes_unknown"
                if not any(says(config.get("warnings", ()), code) for code in codes):
                    offered.append(config.get("snippet", ""))
            with suppress(ExpectedError):
                server = (await services.catalog.by_id(server_id)).server
                called.append((await services.gateway.launch_of(server)).url)
        with suppress(ExpectedError):
            rows = json.loads(await ServedRegistry(services.catalog, services.index, None).servers({}))
            for row in rows["servers"]:
                exported.append(address := row["server"]["remotes"][0]["url"])
                assert address.startswith(f"https://{row['server']['title']}-")
        return [set(ADDRESS.findall(" ".join(used))) for used in (offered, called, exported)]


def test_a_launch_is_used_in_silence_if_it_is_accepted_and_only_then(database, tmp_path):
    """`INVARIANT_EXAMPLES=300` makes it a thorough search, which takes minutes."""
    folders = count()
    run_state_machine_as_test(
        lambda: Deployment(Place(tmp_path / str(next(folders)), database)),
        settings=settings(
            max_examples=int(os.environ.get("INVARIANT_EXAMPLES", "4")),
            stateful_step_count=len(EVENTS),
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],  # shrinking would take many minutes
            suppress_health_check=list(HealthCheck),
        ),
    )
