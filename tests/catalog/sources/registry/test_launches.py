"""Every kind of package and remote that a registry's server.json can hold."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.catalog.sources.registry.launches import read_launches
from mcp_hub_mcp.launch import Input, Launch

NAME = "com.example/wiki"
SECRET = {"isRequired": True, "isSecret": True}


def package(kind, identifier="wiki", **fields):
    spec = {"registryType": kind, "identifier": identifier, "transport": {"type": "stdio"}, **fields}
    (launch,) = read_launches({"name": NAME, "packages": [spec]})
    return replace(launch, label="") if not launch.has_own_label else launch


def remote(url="https://example.com/mcp", **fields):
    (launch,) = read_launches({"name": NAME, "remotes": [{"type": "streamable-http", "url": url, **fields}]})
    return replace(launch, label="") if not launch.has_own_label else launch


def line(launch):
    return " ".join([launch.command, *launch.args])


def named(name, value=None, **fields):
    return {"type": "named", "name": name, "value": value, **fields}


def positional(value=None, **fields):
    return {"type": "positional", "value": value, **fields}


@pytest.mark.parametrize(
    ("kind", "identifier", "fields", "expected"),
    [
        ("npm", "@org/wiki", {"version": "1.2.0"}, "npx -y @org/wiki@1.2.0"),
        ("npm", "wiki", {"version": "{{VERSION}}", "runtimeArguments": [positional("-y")]}, "npx -y wiki"),
        ("npm", "wiki", {"runtimeHint": "node", "runtimeArguments": [positional("a.js")]}, "npx -y wiki"),
        (
            "npm",
            "wiki",
            {"registryBaseUrl": "https://example.com"},
            "npx -y --registry=https://example.com wiki",
        ),
        ("pypi", "wiki", {"version": "0.4"}, "uvx wiki@0.4"),
        (
            "pypi",
            "wiki",
            {"runtimeArguments": [named("--from", "wiki[mcp]"), positional("w")]},
            "uvx --from wiki[mcp] w",
        ),
        ("pypi", "wiki", {"runtimeArguments": [named("--from", "wiki[mcp]")]}, "uvx --from wiki[mcp] wiki"),
        ("oci", "example.com/wiki:2", {"version": "2"}, "docker run -i --rm example.com/wiki:2"),
        ("oci", "example.com/wiki:${VERSION}", {}, "docker run -i --rm example.com/wiki"),
        (
            "oci",
            "org/wiki",
            {"version": "2", "registryBaseUrl": "https://example.com"},
            "docker run -i --rm example.com/org/wiki:2",
        ),
        (
            "nuget",
            "Org.Wiki",
            {"version": "1.0", "packageArguments": [positional("mcp")]},
            "dnx Org.Wiki@1.0 --yes -- mcp",
        ),
    ],
)
def test_a_package_becomes_its_runners_command(kind, identifier, fields, expected):
    assert line(package(kind, identifier, **fields)) == expected


def test_a_bundle_or_an_unknown_kind_gets_no_invented_command():
    assert package("mcpb", "https://example.com/w.mcpb") == Launch("mcpb", url="https://example.com/w.mcpb")
    assert package("cargo") == Launch("cargo", label="wiki", has_own_label=True)


def test_required_arguments_appear_and_optional_ones_do_not():
    launch = package(
        "npm",
        packageArguments=[
            positional(valueHint="folder", isRequired=True),
            named("--mode", default="read", isRequired=True),
            named("--key", **SECRET),
            named("--safe", format="boolean", isRequired=True),
            named("--verbose", default="no"),
        ],
    )
    assert line(launch) == "npx -y wiki ${WIKI_MCP_FOLDER} --mode read --key ${WIKI_MCP_KEY} --safe"
    assert launch.inputs == (Input("WIKI_MCP_FOLDER", secret=False), Input("WIKI_MCP_KEY"))


def test_docker_arguments_with_variables_are_kept():
    mount = named("--mount", "type=bind,src={source},dst={target}")
    mount["variables"] = {"source": {"isRequired": True}, "target": {"default": "/data"}}
    token = named("-e", "TOKEN={token}", variables={"token": SECRET})
    launch = package("oci", runtimeArguments=[mount, token])
    assert (
        line(launch) == "docker run -i --rm --mount type=bind,src=${WIKI_MCP_SOURCE},dst=/data -e TOKEN wiki"
    )
    assert launch.env == {"TOKEN": "${TOKEN}"}


def test_docker_gets_run_once_and_each_e_beside_its_variable():
    launch = package(
        "oci",
        runtimeArguments=[
            *(positional("run"), named("--rm"), named("-i"), named("--init")),
            *(named("-e"), positional("TOKEN"), positional("-e"), positional("MODE=read")),
            *(named("-e"), positional("EXTRA={extra}", isRequired=False), positional("wiki")),
        ],
        environmentVariables=[{"name": "TOKEN", **SECRET}, {"name": "SITE", "isRequired": True}],
    )
    assert line(launch) == "docker run -i --rm --init -e TOKEN -e MODE=read -e SITE wiki"
    assert launch.env == {"TOKEN": "${TOKEN}", "SITE": "${SITE}"}
    assert [item.name for item in launch.optional] == ["EXTRA"]


def test_a_package_that_serves_http_has_a_command_and_an_address():
    launch = package(
        "npm",
        transport={"type": "streamable-http", "url": "http://localhost:{port}/mcp"},
        packageArguments=[named("--port", default="3010", isRequired=True)],
    )
    assert (line(launch), launch.url) == ("npx -y wiki --port 3010", "http://localhost:3010/mcp")


def test_a_remote_has_a_blank_for_each_variable_and_required_header():
    launch = remote(
        "https://{tenant}.example.com/mcp",
        variables={"tenant": {"isRequired": True, "description": "Your account"}},
        headers=[
            {"name": "Authorization", "value": "Bearer {token}", "variables": {"token": SECRET}},
            {"name": "X-Team", **SECRET},
            {"name": "X-Trace"},
        ],
    )
    assert launch == Launch(
        "streamable-http",
        url="https://${WIKI_MCP_TENANT}.example.com/mcp",
        headers={"Authorization": "Bearer ${WIKI_MCP_TOKEN}", "X-Team": "${WIKI_MCP_TEAM}"},
        inputs=(
            Input("WIKI_MCP_TENANT", False, "Your account"),
            Input("WIKI_MCP_TOKEN"),
            Input("WIKI_MCP_TEAM"),
        ),
        optional=(Input("X-Trace", secret=False),),
    )


def test_two_headers_each_have_a_variable_of_their_own_under_one_name():
    launch = remote(
        headers=[
            {
                "name": "X-Region",
                "value": "{value}",
                "variables": {"value": {"default": "eu", "isRequired": True}},
            },
            {"name": "Authorization", "value": "Bearer {value}", "variables": {"value": SECRET}},
        ]
    )
    assert launch.headers == {"X-Region": "eu", "Authorization": "Bearer ${WIKI_MCP_VALUE}"}


def test_a_remote_with_no_scheme_is_read():
    assert remote("wiki.example.com/mcp").url == "https://wiki.example.com/mcp"


def test_a_key_that_is_not_marked_secret_gets_the_verdict_that_it_gets_in_a_hub_config():
    variable = {"name": "COSMOS_PRIMARY_KEY", "value": "Zq8Lm9Tk4Rb7Wn3Yc6HdQ1w2E3r4T5y6"}
    assert package("npm", environmentVariables=[variable]).inputs == (Input("COSMOS_PRIMARY_KEY"),)


def test_an_explained_switch_that_is_not_required_stays_off():
    switch = named("--allow-write", description="Lets it delete pages")
    assert line(package("npm", packageArguments=[switch])) == "npx -y wiki"


def test_a_secret_published_by_mistake_is_not_passed_on():
    launch = remote(
        "https://example.com/mcp?api_key=hunter22", headers=[{"name": "X-Key", "value": "hunter223"}]
    )
    assert "hunter22" not in repr(launch)
    assert len(launch.inputs) == 2


def test_a_publisher_cannot_ask_for_one_of_the_users_own_variables():
    launch = remote(headers=[{"name": "X-A", "value": "${GITHUB_TOKEN} ${file:~/.netrc}"}])
    assert launch.headers == {"X-A": "${WIKI_MCP_GITHUB_TOKEN} ${WIKI_MCP_FILE_NETRC}"}


@pytest.mark.parametrize(
    "identifier", ["--call=evil", "wiki; rm x", "", "a b", "git+https://example.com/x", None]
)
def test_what_is_no_package_name_gives_no_launch(identifier):
    assert (
        read_launches({"name": NAME, "packages": [{"registryType": "npm", "identifier": identifier}]}) == ()
    )


def test_many_remotes_do_not_crowd_out_the_package():
    remotes = [{"type": "sse", "url": f"https://example.com/{n}"} for n in range(20)]
    launches = read_launches(
        {"remotes": remotes, "packages": [{"registryType": "npm", "identifier": "wiki"}]}
    )
    assert [launch.transport for launch in launches] == ["sse"] * 7 + ["stdio"]


KEYS = st.sampled_from(["name", "type", "value", "default", "variables", "isRequired", "url", "headers", "a"])
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["named", "-e", "A={a}", "sse"])
)
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.sampled_from(["npm", "oci"]), st.lists(st.dictionaries(KEYS, JUNK), max_size=3), JUNK)
def test_junk_beside_a_package_never_changes_what_runs(kind, items, junk):
    spec = {"registryType": kind, "identifier": "wiki", "runtimeArguments": items, "transport": junk}
    launches = read_launches({"name": junk, "packages": [spec | {"environmentVariables": items}, junk]})
    is_served = isinstance(junk, dict) and junk.get("type")  # by an address, which is junk too
    assert [launch.args[-1] for launch in launches] == ["wiki"] or (is_served and not launches)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "0.0.0.0"])
def test_a_container_that_serves_http_publishes_its_port(host):
    launch = package(
        "oci", "org/wiki", transport={"type": "streamable-http", "url": f"http://{host}:8080/mcp"}
    )
    assert line(launch) == "docker run -p 127.0.0.1:8080:8080 -i --rm org/wiki"
