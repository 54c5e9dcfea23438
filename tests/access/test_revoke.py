"""`revoke` and signing out, on every replica and across restarts, and what the audit trail says of them."""

import json
import shutil
from contextlib import ExitStack

import httpx
import pytest

from mcp_hub_mcp.access import admission, audit
from mcp_hub_mcp.access.identity import STRANGER, Identity
from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.usecases import revoke
from mock_hub import running
from tests.access.staff import TOKENS, company, connect, cookie_of, is_connected, status
from tests.support.deployment import command
from tests.support.messages import says
from tests.support.oidc import LoginIssuer
from tests.support.product import PATIENCE, Product, eventually
from tests.support.visitor import Visitor, link, notice
from tests.support.wire import bearer

ADA, BOB = (bearer(token) for token in TOKENS.values())
PUBLIC = "http://127.0.0.1"


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr(revoke, "_SPREAD_SECONDS", 0)


def trail(folder, **settings):
    return json.loads(command(folder, "audit", "--json", **settings).stdout)["entries"][::-1]


def test_a_leaver_is_put_out_of_every_replica_and_their_credentials_go(tmp_path, place):
    with company() as (upstream, settings), ExitStack() as stack:
        settings |= {"MCP_HUB_DATABASE_URL": place.url, "MCP_HUB_SECRET_KEY": "k" * 32}
        one, other = (stack.enter_context(Product(tmp_path, **settings)) for _ in range(2))
        browser = connect(one, upstream, "ada")
        connect(one, upstream, "bob")
        assert is_connected(other, "ada")
        place.sql("INSERT INTO catalog_result_pages VALUES ('r', 2, 'token:ada', '9999', 'sealed')")
        http = stack.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
        stream = stack.enter_context(http.stream("GET", f"{other.url}/sse", headers=ADA))

        assert command(tmp_path, "revoke", "ada", **settings).exception.message.code == "revoke.needs_yes"
        done = command(tmp_path, "revoke", "ada", "--yes", **settings)
        assert says(done.stdout, "revoke.revoked")
        assert says(done.stderr, "revoke.own_key")
        assert not says(done.stderr, "revoke.not_confirmed")
        assert len(upstream.issuer.revoked) == 1
        assert not any(line == ": ping" for line in stream.iter_lines())  # it ends, and before its first ping
        for replica in (one, other):
            eventually(lambda it=replica: (status(it, ADA), status(it, browser)) == (403, 401))
        eventually(lambda: "mcp_hub_gateway_connections 0.0" in other.get("/metrics", headers=BOB).text)
        for table in ("connections", "oauth_records", "result_pages"):
            assert not place.sql(f"SELECT 1 FROM catalog_{table} WHERE owner = 'token:ada'")
        assert is_connected(other, "bob")

        assert command(tmp_path, "revoke", "token:ada", "--undo", "--yes", **settings).exit_code == 0
        eventually(lambda: status(other, ADA) == 200)
        assert status(other, browser) == 401
        assert not is_connected(other, "ada")

        upstream.issuer.down = True
        assert says(command(tmp_path, "revoke", "bob", "--yes", **settings).stderr, "revoke.not_confirmed")
        entries = trail(tmp_path, **settings)
        hers = [(it["event"], it["server"]) for it in entries if it["actor"] == "token:ada"]
        assert hers[:3] == [("sign_in", ""), ("connect", "2"), ("connect", "1")]
        about_her = [it["event"] for it in entries if it["detail"].get("user") == "token:ada"]
        assert about_her == ["revoke", "disconnect", "disconnect", "reinstate"]


def test_a_revocation_and_a_sign_out_outlast_restarts_and_the_store_even_with_no_catalog(tmp_path):
    settings = {"MCP_HUB_TOOLSETS": "utility", "MCP_HUB_TOKENS": "ada:{ada},bob:{bob}".format(**TOKENS)}
    settings["MCP_HUB_SECRET_KEY"] = "k" * 32
    elsewhere = settings | {"MCP_HUB_CACHE_DIR": tmp_path / "other cache"}
    with (
        Product(tmp_path, **settings) as one,
        Product(tmp_path, **elsewhere) as other,
        Visitor(one.url) as bob,
    ):
        bob.sign_in(TOKENS["bob"])
        ended = cookie_of(bob)
        assert status(other, ended) == 200
        bob.submit(bob.get("/"), "Sign out")
        bob.sign_in(TOKENS["bob"])
        command(tmp_path, "revoke", "token:ada", "--yes", **settings)

        def holds(replica):
            return [status(replica, it) for it in (ADA, ended, cookie_of(bob))] == [403, 401, 200]

        eventually(lambda: holds(other) and holds(one))
        with Visitor(one.url) as ada:
            assert says(notice(ada.sign_in(TOKENS["ada"])), "sign_in.revoked")

    file = tmp_path / "catalog" / "mcp-hub-catalog.sqlite3"
    file.write_bytes(b"damaged" * 100)
    with Product(tmp_path, **settings) as restarted:
        assert holds(restarted)
    file.unlink()
    with Product(tmp_path, **settings):
        shutil.rmtree(tmp_path / "other cache")
        with Product(tmp_path, **elsewhere) as newcomer:
            eventually(lambda: holds(newcomer))


def test_a_person_is_found_by_name_or_subject_and_a_mistake_is_never_silent(tmp_path):
    issuer = LoginIssuer(PUBLIC, {"site": None})
    with running(issuer) as issuer.url:
        settings = {
            "MCP_HUB_TOOLSETS": "utility",
            "MCP_HUB_PUBLIC_URL": PUBLIC,
            "MCP_HUB_OIDC_ISSUER": issuer.url,
            "MCP_HUB_OIDC_CLIENT_ID": "site",
        }

        def log_in(browser, user):
            start = link(browser.get("/sign-in"), "Sign in with").removeprefix(PUBLIC)
            return browser.get(
                issuer.answer(browser.get(start).headers["location"], user).removeprefix(PUBLIC)
            )

        def run(*args):
            return command(tmp_path, "revoke", *args, "--yes", **settings)

        with Product(tmp_path, **settings) as site, Visitor(site.url) as ada:
            log_in(ada, "ada")
            for subject in ("kim-1", "kim-2"):
                with Visitor(site.url) as kim:
                    kim.sign_in(issuer.token(sub=subject, name="김민수"))
            with Visitor(site.url) as stranger:
                assert {stranger.sign_in(f"guess-{it}").status_code for it in range(5)} == {401}
            eventually(lambda: len(trail(tmp_path, **settings)) >= 4)

            for args, code in (
                (["Adda"], "unknown"),
                (["token:ada"], "unknown"),
                (["김민수"], "ambiguous"),
                (["group:people"], "not_a_person"),
                (["Ada", "--undo"], "not_revoked"),
            ):
                assert run(*args).exception.message.code == f"revoke.{code}"
            assert says(run("user:never-seen").stderr, "revoke.no_trace")
            assert "user:kim-2" in run("kim-2").stdout
            assert "user:ada" in (done := run("Ada")).stdout
            assert not done.stderr
            eventually(lambda: status(site, bearer(issuer.token())) == 403)
            assert says(notice(ada.follow(log_in(ada, "ada"))), "sign_in.revoked")
            assert status(site, bearer(issuer.token(sub="kim-1"))) == 200

        sign_ins = [(it["actor_name"], it["outcome"]) for it in trail(tmp_path) if it["event"] == "sign_in"]
        assert sign_ins == [("Ada", "ok"), *[("김민수", "ok")] * 2, ("", "bad_token"), ("", "revoked")]


def test_other_settings_than_the_servers_revoke_nobody(tmp_path):
    done = command(tmp_path, "revoke", "token:ada", "--yes", MCP_HUB_TOKENS=f"ada:{TOKENS['ada']}")
    assert done.exception.message.code == "revoke.no_store"


async def test_floods_of_refusals_and_of_sign_outs_take_few_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "_MAX_ENDED_SESSIONS", 2)
    async with (
        Store(CATALOG_STORE, tmp_path, Settings(_env_file=None)) as store,
        audit.AuditTrail(store, 90, expires=False) as entries,
        admission.Admission(store, entries, None) as door,
    ):
        first = audit.Entry.now("sign_in", STRANGER, outcome="bad_token")
        for second in range(601):
            entries.note_sparingly(first._replace(happened_at=first.happened_at + second))
        assert [it.detail for it in (await entries.search(audit.AuditFilter(), 9)).entries] == [
            {"left_out": 599},
            {},
        ]

        for number in range(5):
            await door.sign_out(Identity("token:ada"), f"session-{number}")
        assert all(door.has_ended("token:ada", f"session-{number}", first.happened_at) for number in range(5))
        assert not door.has_ended("token:bob", "his", first.happened_at)
        assert len(await store.read(lambda it: list(it.execute("SELECT 1 FROM catalog_ended_sessions")))) == 3
