"""`.env` files as people really save them, and variables that do not do what was meant."""

import os
from pathlib import Path

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings import PREFIX, VARIABLES, check_authentication, load_settings
from mcp_hub_mcp.settings.mistakes import find_mistakes
from tests.support.messages import says

TOKENS = "MCP_HUB_TOKENS=a:s3cret"
OIDC = {"MCP_HUB_OIDC_ISSUER": "https://login.example", "MCP_HUB_PUBLIC_URL": "https://mcp.example"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(dotenv, **environment)` gives the settings from these alone."""
    monkeypatch.chdir(tmp_path)

    def loading(dotenv=None, /, **environment):
        if dotenv is not None:
            Path(".env").write_bytes(dotenv if isinstance(dotenv, bytes) else dotenv.encode())
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", environment)
            return load_settings()

    return loading


def messages(settings, listens=True):
    return [(str(mistake.message), mistake.is_likely) for mistake in find_mistakes(settings, listens=listens)]


@pytest.mark.parametrize(
    "dotenv",
    [
        TOKENS,
        f"\ufeff{TOKENS}\r\n",
        f"# 설정\r{TOKENS}\r",
        "export mcp_hub_tokens = 'a:s3cret'  # ours\n",
        f'PASSED_ON\nKEY="two\nlines"\nARGS="-e MCP_HUB_URL=x"\n{TOKENS}',
        "MCP_HUB_SECRET=s3cret\nMCP_HUB_TOKENS=a:${MCP_HUB_SECRET}",
        "MCP_HUB_TOKENS=${ABSENT:-a:s3cret}",
    ],
)
def test_a_good_file_is_read(load, dotenv):
    settings = load(dotenv)
    assert [(name, token.get_secret_value()) for name, token in settings.tokens] == [("a", "s3cret")]
    assert messages(settings) == []


@pytest.mark.parametrize(
    ("dotenv", "line", "cause"),
    [
        ('# Ours\n\n\nMCP_HUB_TOKENS="a:s3cret","b:other"', 4, "quotes around the whole value"),
        ("A=1\r\n\r\nMCP_HUB_TOKENS='a:s3cret\r\n", 3, "quotes around the whole value"),
        ("MCP_HUB_TOKENS: a:s3cret", 1, "expected NAME=value"),
        (f"set {TOKENS}", 1, "expected NAME=value"),
        (f"$env:{TOKENS}", 1, "in the name"),
        (f"A=1\n\ufeff{TOKENS}", 2, "invisible"),
        ("MCP_HUB_TOKENS=a:other,\nb:s3cret", 2, "expected NAME=value"),
        ("MCP_HUB_TOKENS\n", 1, "no ="),
        (f'A="open\n{TOKENS}\nB=closed"', 1, "runs on"),
        (f"A=no-newline{TOKENS}", 1, "runs on"),
        (f"A=1 {TOKENS}", 1, "runs on"),
        (TOKENS.encode("utf-16"), 1, "UTF-8"),
        (TOKENS.encode("utf-16-le"), 1, "UTF-8"),
        (b"A=1\n" + TOKENS.encode("utf-16-le"), 2, "UTF-8"),
        (f"{TOKENS}\n# café".encode("cp1252"), 2, "UTF-8"),
        ("\nMCP_HUB_TOKENS=${ABSENT}", 2, "not set"),
        ("MCP_HUB_TOKENS=a:s3cret${ABSENT}", 1, "not set"),
    ],
)
def test_a_line_that_cannot_be_read_is_named_and_not_repeated(load, dotenv, line, cause):
    with pytest.raises(OperatorError, match=rf"line {line} of \.env: .*{cause}") as raised:
        load(dotenv)
    assert "s3cret" not in str(raised.value)


def test_a_broken_link_or_an_empty_mount_is_an_error_but_a_virtual_environment_is_not(load):
    (path := Path(".env")).symlink_to("absent")
    with pytest.raises(OperatorError, match=r"Cannot read \.env: No such file"):
        load()
    path.unlink()
    path.mkdir()
    with pytest.raises(OperatorError, check=lambda it: it.message.code == "settings.empty_folder"):
        load()
    (path / "pyvenv.cfg").touch()
    assert load().port == 10004


def test_an_empty_variable_does_not_hide_the_files_value(load):
    settings = load(TOKENS, MCP_HUB_TOKENS="")
    assert (settings.authenticates, messages(settings)) == (True, [])


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "MCP_HUB_TOKENS")
            for name in (
                *(
                    "MCP_HUB_TOKEN",
                    "MCP_HUB_TOKNES",
                    "MCP_HUB_AUTH_TOKENS",
                    "MCP_HUB__TOKENS",
                    "mcp-hub-tokens",
                ),
                *("MCPHUB_TOKENS", "MPC_HUB_TOKENS", "MCP_TOKENS", "MCP_HUB_MCP_TOKENS"),
            )
        ),
        ("MCP_HUB_ISSUER", "MCP_HUB_OIDC_ISSUER"),
        ("MCP_HUB_OIDC_ISSUER_URL", "MCP_HUB_OIDC_ISSUER"),
        ("MCP_HUB_ODIC_ISSUER", "MCP_HUB_OIDC_ISSUER"),
        ("OIDC_ISSUER", "MCP_HUB_OIDC_ISSUER"),
        ("MCP_HUB_SSL_CERT_FILE", "MCP_HUB_TLS_CERT_FILE"),
        ("MCP_HUB_PORT", "PORT"),
        ("MCP_HUB_HOST", "HOST"),
        ("RAG_CONTEXT_DATADIR", "RAG_CONTEXT_DATA_DIR"),
        ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    ],
)
def test_a_near_miss_names_the_setting_in_the_environment_and_in_the_file(load, name, meant):
    for settings, origin in (
        (load(MCP_HUB_TOOLSETS="all", **{name: "s3cret"}), "the environment"),
        (load(f"MCP_HUB_TOOLSETS=all\n{name}=s3cret"), "line 2 of .env"),
    ):
        ((message, is_likely),) = messages(settings)
        assert message.startswith(
            f"{name}, in {origin}, is not a setting and is ignored. Did you mean {meant}?"
        )
        assert is_likely
        assert "s3cret" not in message


def test_any_one_letter_lost_from_any_of_our_names_is_noticed(load):
    names = [name for name in VARIABLES if name.startswith(PREFIX)]
    typos = {name[:at] + name[at + 1 :] for name in names for at in range(len(name))}
    found = messages(load(**dict.fromkeys(typos, "x")))
    assert {message.partition(",")[0] for message, is_likely in found if is_likely} == typos


def test_other_programs_variables_are_left_alone(load):
    others = "GITHUB_TOKEN HF_HUB_TOKEN HOSTS POST DATABASE_URL REDIS_URL MCP_TIMEOUT MCP_LOG_LEVEL OPENAI_API_BASE"
    links = {
        "MCP_HUB_SERVICE_HOST": "10.0.0.1",
        "MCP_HUB_PORT": "tcp://10.0.0.1:8000",
        "MCP_HUB_MCP_PORT_80_TCP_ADDR": "10.0.0.2",
    }
    assert messages(load(**dict.fromkeys(others.split(), "x"), **links)) == []
    assert [is_likely for _, is_likely in messages(load(MCP_HUB_VERSION="3"))] == [False]


def test_a_clients_token_is_remarked_on_only_where_it_could_be_a_typo(load):
    assert messages(load(MCP_HUB_TOKEN="s3cret"), listens=False) == []
    assert messages(load(MCP_HUB_TOKEN="s3cret", MCP_HUB_TOKENS="a:s3cret")) == []
    assert messages(load(MCP_HUB_TOKEN="s3cret", **OIDC)) == []
    assert len(messages(load(MCP_HUB_TOKEN="a:s3cret", **OIDC))) == 1


@pytest.mark.parametrize("name", ["MCP_HUB_TOKENS", "MCP_HUB_OIDC_ISSUER"])
def test_empty_authentication_warns_on_loopback_and_stops_beyond_it(load, name):
    check_authentication(local := load(**{name: ""}))
    assert messages(local) == [
        (
            f"{name}, in the environment, is empty, so there is no authentication. Fill it in, or remove it.",
            True,
        )
    ]
    with pytest.raises(OperatorError, match=rf"{name}, in line 1 of \.env: it is empty"):
        check_authentication(load(f"{name}= # fill in", HOST="0.0.0.0"))


def test_other_lost_values_are_remarked_on(load):
    assert messages(load(MCP_HUB_OIDC_SCOPES="", MCP_HUB_TOKENS="", MCP_HUB_LOG_LEVEL="", **OIDC)) == [
        (
            "MCP_HUB_OIDC_SCOPES, in the environment, is empty, so it counts as unset. Fill it in, or remove it.",
            False,
        )
    ]
    ((message, is_likely),) = messages(load("MCP_HUB_TOKENS=ada:$ADAS_TOKEN"))
    assert (says(message, "settings.unexpanded_token", owner="ada"), is_likely) == (True, True)
