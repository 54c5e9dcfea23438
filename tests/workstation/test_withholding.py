"""What is left of an entry when it is sent to be checked."""

import json

import pytest

from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.checker import ListingIndex, check
from mcp_hub_mcp.install.writer import write_file
from mcp_hub_mcp.workstation.withholding import Withheld, secrets_of

NPX, URL = {"command": "npx", "args": ["-y", "pkg"]}, {"url": "https://wiki.example.com/mcp"}
KEY = "ghp_" + "a1B2c3" * 6


@pytest.mark.parametrize(
    ("entry", "private"),
    [
        (NPX | {"env": {"X": "swordfish"}}, "swordfish"),
        (NPX | {"env": {"PIN": 975310}}, "975310"),
        (NPX | {"env": ["X=swordfish"]}, "swordfish"),
        (NPX | {"env": {"X": "${X:-swordfish}"}}, "swordfish"),
        (NPX | {"env": {"X": "${env:USER}:swordfish"}}, "swordfish"),
        (NPX | {"env": {"KEY": "-----BEGIN\nswordfish\n-----END"}}, "swordfish"),
        (NPX | {"env": {KEY: ""}}, KEY),
        (NPX | {"headers": {"X": "swordfish"}}, "swordfish"),
        (NPX | {"args": ["pkg", "--password", "abc"]}, '"abc"'),
        (NPX | {"args": ["pkg", "--password", 975310]}, "975310"),
        (NPX | {"args": ["pkg", "postgres://jo:swordfish@db/x"]}, "swordfish"),
        (NPX | {"args": ["mcp-remote", URL["url"], "--header", "X-A: swordfish"]}, "swordfish"),
        (NPX | {"args": ["pkg", "swordfish"], "env": {"TOKEN": "swordfish"}}, "swordfish"),
        (NPX | {"args": ["pkg", "--password", "비밀번호는 비밀"]}, "비밀"),
        (NPX | {"args": "pkg --token swordfish"}, "swordfish"),
        (NPX | {"args": '["pkg", "--token", "swordfish"]'}, "swordfish"),
        (NPX | {"env": {"X=swordfish": ""}}, "swordfish"),
        ("npx pkg --token swordfish", "swordfish"),
        ({"url": "<https://wiki.example.com/mcp?token=swordfish2>"}, "swordfish"),
        ({"command": "docker", "args": ["run", "-i", "-e", "X=swordfish", "img"]}, "swordfish"),
        ({"command": ["npx", "pkg", "--token", "swordfish"], "environment": {"X": "swordfish"}}, "swordfish"),
        ({"command": "X=swordfish npx pkg --token swordfish2"}, "swordfish"),
        ({"command": "npx pkg --token 'sword'\"fish\""}, "fish"),
        ({"command": "sh", "args": ["-c", "TOKEN=swordfish exec server"]}, "swordfish"),
        ({"command": {"path": "npx", "args": ["pkg", "--token", "swordfish"]}}, "swordfish"),
        ({"url": "https://jo:swordfish@wiki.example.com/mcp?token=swordfish2"}, "swordfish"),
        ({"url": f"https://wiki.example.com/{KEY}/mcp"}, KEY),
        (URL | {"headers": {"Authorization": "Bearer Bearer swordfish\u200b"}}, "swordfish"),
        (URL | {"oauth": {"clientSecret": "swordfish"}}, "swordfish"),
        (URL | {"bearer_token": "swordfish"}, "swordfish"),
        (URL | {"bearer_token_env_var": KEY}, KEY),
        ({"transport": URL | {"headers": {"X": "swordfish"}}}, "swordfish"),
    ],
)
def test_a_private_value_is_withheld_and_can_be_put_back(entry, private):
    withheld = Withheld(secrets_of([entry]))
    sendable = withheld.entry(entry)
    assert private not in json.dumps(sendable, ensure_ascii=False)
    assert withheld.restored(sendable) == entry


@pytest.mark.parametrize(
    ("client", "entry"),
    [
        (
            "roo",
            NPX
            | {
                "env": {
                    "A": "${A}",
                    "B": "<your key>",
                    "C": "",
                    "D": 5,
                    "E": "C:\\Users\\jo\\x",
                    "MODE": "pkg",
                }
            },
        ),
        ("roo", URL | {"headers": {"Authorization": "Bearer Bearer swordfish", "X": "teal\u200b"}}),
        ("roo", {"command": "npx -y pkg --token swordfish"}),
        (
            "codex",
            URL | {"bearer_token_env_var": "WIKI_TOKEN", "env_http_headers": {"X-API-Key": "WIKI_KEY"}},
        ),
        ("codex", NPX | {"env_vars": ["API_KEY"], "env": {"TOKEN": "swordfish"}}),
    ],
)
def test_the_checker_finds_the_same_problems_without_the_values(client, entry):
    def problems(table):
        text = write_file(CLIENTS[client], {"x": table}, [])
        return [it.message.code for it in check(text, CLIENTS[client], ListingIndex(()), "linux").problems]

    assert problems(Withheld().entry(entry)) == [
        it for it in problems(entry) if it != "check.secret_in_clear"
    ]
