"""What a session's cookie is good for, and where the key that signs it comes from."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth.sessions import SESSION_SECONDS, Sessions
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.secret_key import KEY_FILE, lasting_key
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.cookies import SESSION_COOKIE

OIDC = {"oidc_issuer": "https://login.corp.example", "public_url": "https://mcp.corp.example"}
REPLICAS = {"redis_url": "redis://127.0.0.1/0"}
PERSON = "oidc:https://login.corp.example:ada"


@pytest.fixture
def settings(tmp_path):
    def make(folder="data", **values):
        return Settings(MCP_HUB_DATA_DIR=tmp_path / folder, **{"tokens": "ada:old-1,bob:bob-1"} | values)

    return make


def test_a_session_outlives_a_restart_and_ends_when_its_token_is_removed(settings):
    cookie = Sessions(settings()).start(Identity("token:ada"), "ada", token="old-1")
    assert Sessions(settings(tokens="ada:new-1,ada:old-1")).read(cookie).identity.owner == "token:ada"
    for changed in ({"tokens": "ada:new-1"}, {"tokens": "cy:old-1"}, {"secret_key": "k" * 32}):
        assert Sessions(settings(**changed)).read(cookie) is None


def test_a_company_session_ends_when_the_rules_for_tokens_change(settings):
    cookie = Sessions(settings(**OIDC)).start(Identity(PERSON), "Ada")
    assert Sessions(settings(**OIDC, tokens="cy:cy-1")).read(cookie).identity.owner == PERSON
    for changed in ({}, OIDC | {"oidc_scopes": "mcp"}, OIDC | {"oidc_issuer": "https://other.example"}):
        assert Sessions(settings(**changed)).read(cookie) is None


def test_a_session_ends_in_time_and_no_later_than_a_pasted_token(settings, monkeypatch):
    sessions, now = Sessions(settings(**OIDC)), time.time()
    assert sessions.read(sessions.start(Identity(PERSON), "Ada", expires_at=int(now) - 1)) is None
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - SESSION_SECONDS - 1)
        cookie = sessions.start(Identity(PERSON), "Ada")
    assert sessions.read(cookie) is None


@pytest.mark.parametrize("deployment", [{}, REPLICAS])
def test_a_cookie_is_good_only_for_the_owner_that_it_was_signed_for(settings, deployment):
    sessions = Sessions(settings(**OIDC, **deployment))
    claims = {"sub": "token:bob", "name": "x", "began_at": 0, "jti": "x", "exp": int(time.time()) + 60}
    cookies = [
        *(sessions.start(Identity(owner), "x", token="old-1") for owner in ("token:bob", PERSON, "local")),
        jwt.encode(claims, None, "none"),
        *("", "a.b.c", "한"),
    ]
    assert [sessions.read(cookie) for cookie in cookies] == [None] * len(cookies)


def test_replicas_with_no_key_agree_on_named_tokens_and_say_what_else_is_lost(settings, caplog):
    one, other = (Sessions(settings(folder, **OIDC, **REPLICAS)) for folder in "ab")
    assert other.read(one.start(Identity("token:ada"), "ada", token="old-1")).identity.owner == "token:ada"
    assert one.start(Identity(PERSON), "Ada") is None
    assert "MCP_HUB_SECRET_KEY" in caplog.text

    one, other = (Sessions(settings(folder, **OIDC, **REPLICAS, secret_key="k" * 32)) for folder in "ab")
    assert other.read(one.start(Identity(PERSON), "Ada")).identity.owner == PERSON


def test_a_folder_that_cannot_be_written_stops_no_sign_in(settings, tmp_path):
    (tmp_path / "file").touch()
    unwritable = settings("file/data", **OIDC)
    with pytest.raises(OperatorError, match="MCP_HUB_SECRET_KEY"):
        lasting_key(unwritable)
    sessions = Sessions(unwritable)
    assert sessions.read(sessions.start(Identity(PERSON), "Ada")).identity.owner == PERSON


def test_the_key_is_made_once_for_this_user_alone_and_a_damaged_one_is_not_replaced(settings, tmp_path):
    with ThreadPoolExecutor(8) as threads:
        keys = set(threads.map(lasting_key, [settings()] * 8))
    file = tmp_path / "data" / KEY_FILE
    assert keys == {file.read_bytes().strip()}
    assert sys.platform == "win32" or file.stat().st_mode & 0o077 == 0

    file.write_bytes(b"cut")
    with pytest.raises(OperatorError, check=lambda it: it.message.code == "runtime.key_damaged"):
        lasting_key(settings())
    assert file.read_bytes() == b"cut"


@pytest.mark.parametrize(
    ("public_url", "host", "name", "is_secure"),
    [
        ("https://mcp.corp.example", "mcp.corp.example", "__Host-mcp_hub_session", True),
        ("https://mcp.corp.example/hub", "mcp.corp.example", "mcp_hub_session", True),
        ("https://mcp.corp.example", "127.0.0.1:10004", "mcp_hub_session", False),
    ],
)
def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(settings, public_url, host, name, is_secure):
    request, response = (
        Request({"type": "http", "scheme": "http", "headers": [(b"host", host.encode())]}),
        Response(),
    )
    SESSION_COOKIE.set(request, response, settings(public_url=public_url), "value", 60)
    parts = response.headers["set-cookie"].split("; ")
    assert (parts[0], "Secure" in parts) == (f"{name}=value", is_secure)


@pytest.mark.parametrize(("owner", "token"), [(PERSON, ""), ("token:ada", "old-1")])
def test_during_a_rotation_a_cookie_works_on_replicas_that_have_either_key(settings, owner, token):
    keys = (
        {"secret_key": "o" * 32},
        {"secret_key": "n" * 32, "old_secret_key": "o" * 32},
        {"secret_key": "n" * 32},
    )
    replicas = [Sessions(settings(**OIDC, **it), lambda: frozenset(["ops"])) for it in keys]
    identity = Identity(owner, groups=frozenset(["ops"]))
    cookies = [it.start(identity, "Ada", token=token) for it in replicas]
    read = [[(session := it.read(cookie)) and session.identity for it in replicas] for cookie in cookies]
    assert read == [[identity, identity, None], [identity] * 3, [None, identity, identity]]
