"""The docs' examples, run as they are written.

Those that need root, Docker or a benchmark's data are not run. Others are run beside what they show: client configs
in tests/install, the documents' answer in tests/documents, and the calculator's table in tests/toolsets.
"""

import json
import re
import ssl
import sys

import httpx
import pytest
import trustme

import mock_hub
from tests.agent.scripted import calls, says, scripted
from tests.docs.pages import Shell, example, text
from tests.documents.files import search_once_read
from tests.support.models import MULTILINGUAL, SMALL, model_env
from tests.support.product import connected, eventually, over_stdio, program, run, text_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


async def answer(url, tool, /, **arguments):
    async with connected(f"{url}/mcp") as client:
        result = await client.call_tool(tool, arguments)
    assert not result.is_error, text_of(result)
    return result.structured_content


def test_the_readmes_exchanges_are_what_the_demo_answers(serve, tmp_path):
    _, *flags = example("README.md", "catalog,gateway").split()
    demo = serve(*flags, **model_env(MULTILINGUAL, tmp_path / "cache")).until_indexed()
    exchanges = example("README.md", "→ get_install_config") + example("README.md", "→ call_server_tool")
    turns = re.findall(r"→ (\w+) (.*)\n([^…]*)", exchanges)
    assert len(turns) == 5
    for tool, arguments, shown in turns:
        blocks = demo.call(tool, **json.loads(arguments))["content"]
        assert "".join(block["text"] + "\n" for block in blocks)[: len(shown)] == shown


async def test_the_readme_serves_a_hub_to_the_client_it_configures(shell, shared_hub):
    swaps = {"https://hub.example.com": shared_hub}
    (entry,) = json.loads(example("README.md", '"type": "sse"'))["mcpServers"].values()
    with shell.serving(example("README.md", "MCP_HUB_URL"), swaps) as url:
        async with connected(entry["url"].replace("http://localhost:10004", url)) as client:
            result = await client.call_tool("get_mcp_server_details", {"server_id": 2})
    assert result.structured_content["id"] == 2


async def test_the_readme_names_every_tool_of_all_toolsets(shell):
    with shell.serving(example("README.md", "--toolsets all")) as url:
        async with connected(f"{url}/mcp") as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
    assert len(names) == 20
    assert [name for name in names if f"`{name}`" not in text("README.md")] == []


async def test_one_process_has_the_tools_of_the_replaced_servers(shell):
    rows = re.findall(r"(?m)^\| rag-[\w-]+ \| [^|]+ \| ([^|]+) \|", text("utility-and-agent.md"))
    promised = set(re.findall(r"`(\w+)`", " ".join(rows)))
    with shell.serving(example("utility-and-agent.md", "memory,docs,utility,agent")) as url:
        async with connected(f"{url}/mcp") as client:
            served = {tool.name for tool in (await client.list_tools()).tools}
    assert len(promised) == 8
    assert promised <= served


def test_search_and_show(shell):
    found, _, shown = shell.run(example("search.md", "search --demo")).partition("(id 23)")
    assert "Kubernetes" in found
    assert "kubectl_logs" in shown


def test_the_demo_verifies_as_shown(shell):
    command, *shown = example("trust.md", "verify --demo").splitlines()
    printed = shell.run(f"{command.removeprefix('$ ')} || test $? = 1").splitlines()
    for line, start in zip(printed, shown, strict=True):
        assert line.startswith(start.removesuffix("…"))


def test_a_downloaded_folder_serves_with_no_network(shell, tmp_path):
    shell.run(example("search.md", "hf download"), {MULTILINGUAL: SMALL})
    script, swaps = example("search.md", "/opt/models"), {"/opt/models": tmp_path}
    with shell.serving(script, swaps, HF_HUB_OFFLINE=1, HF_HOME=tmp_path / "empty") as url:

        def model():
            return httpx.get(f"{url}/ready", trust_env=False).json()["embeddings"]["state"]

        eventually(lambda: model() != "loading")
        assert model() == "ready"


def test_config_and_check(shell, tmp_path, shared_hub):
    printed = shell.run(example("install.md", "mcp-hub-mcp config"), MCP_HUB_URL=shared_hub)
    assert "Cursor on windows" in printed
    (tmp_path / ".roo").mkdir()
    (tmp_path / ".roo/mcp.json").write_text(example("README.md", '"type": "sse"'), encoding="utf-8")
    filled_in = example("clients.md", "context_servers").replace("Bearer <YOUR_MCP_HUB_TOKEN>", "on")
    (tmp_path / "my.json").write_text(filled_in, encoding="utf-8")
    assert (
        shell.run(example("install.md", "mcp-hub-mcp check"), MCP_HUB_URL=shared_hub).count("No problems")
        == 2
    )


async def test_one_process_with_its_own_certificate(shell, tmp_path, shared_hub):
    authority, trust = trustme.CA(), ssl.create_default_context()
    certificate = authority.issue_cert("localhost")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    authority.configure_trust(trust)
    swaps = {"https://hub.corp.example": shared_hub, "$(openssl rand -hex 24)": "sample"}
    with shell.serving(example("deployment.md", "MCP_HUB_TLS_CERT_FILE"), swaps) as url:
        assert httpx.post(f"{url}/mcp", verify=trust, trust_env=False).status_code == 401
        async with connected(f"{url}/mcp", token="sample", verify=trust) as client:
            assert not (await client.call_tool("get_mcp_server_details", {"server_id": 2})).is_error


async def test_the_mock_serves_a_hub_and_a_registry_and_takes_faults(shell):
    program("curl")
    mock, proxy = example("mock-hub.md", "python -m mock_hub").splitlines()
    with shell.serving(mock, {"mock_hub": "mock_hub --port 0"}) as origin:
        with shell.serving(proxy, {"http://127.0.0.1:8000": origin}) as url:
            assert (await answer(url, "get_mcp_server_details", server_id=2))["source"] == "hub"
        swaps = {"https://registry.modelcontextprotocol.io": origin}
        with shell.serving(example("sources.md", "MCP_HUB_REGISTRY_URL"), swaps) as url:
            assert {it["source"] for it in (await answer(url, "list_mcp_servers"))["servers"]} == {"registry"}
        assert '"total"' in shell.run(example("mock-hub.md", "curl"), {"localhost:8000": origin})
        assert httpx.post(f"{origin}/api/v1/mcp-servers/search", trust_env=False).status_code == 503


def test_the_mock_in_a_thread():
    names = {"httpx": httpx, **vars(mock_hub)}
    exec(example("mock-hub.md", "running(hub)"), names)
    assert len(names["hub"].requests) == 1


async def test_the_memory_config_and_a_line_of_its_export(shell, tmp_path):
    line = example("memory.md", '"history"')
    assert run(tmp_path, "memory", "import", input=line).returncode == 0
    arguments = json.loads(example("memory.md", "mcpServers"))["mcpServers"]["memory"]["args"]
    async with over_stdio(tmp_path, *arguments) as client:
        assert "Uses Zed." in text_of(await client.call_tool("getContext", {"query": "editor"}))

    swaps = {
        "MCP_HUB_DATABASE_URL=postgresql://…": "RAG_CONTEXT_DATA_DIR=other"
    }  # tests/memory has PostgreSQL
    shell.run(example("memory.md", "memory export backup"), swaps)
    for owner, settings in (("token:NAME", {}), ("local", {"RAG_CONTEXT_DATA_DIR": "other"})):
        copy = run(tmp_path, "memory", "export", "--owner", owner, **settings).stdout
        assert json.loads(copy) == json.loads(line) | {"owner": owner}


async def test_a_folder_of_documents(shell, tmp_path):
    (tmp_path / "handbook").mkdir()
    (tmp_path / "handbook/animals.md").write_text("Alpacas are welcome on Fridays.", encoding="utf-8")
    own = "\n".join(example("documents.md", "DATA_DIR=").splitlines()[:2])
    with shell.serving(own, HOME=tmp_path) as url:
        async with connected(f"{url}/mcp") as client:
            result = await search_once_read(client, "alpacas")
    assert result.structured_content["passages"][0]["source"] == "animals.md"


async def test_the_agents_set_up_and_result(shell):
    with scripted(calls(("calculate", {"expression": "6 * 7"})), says("It is 42.")) as model:
        swaps = {"http://localhost:11434/v1": model.url, "KEY=...": f"KEY={model.settings['OPENAI_API_KEY']}"}
        with shell.serving(example("utility-and-agent.md", "OPENAI_BASE_URL"), swaps) as url:
            async with connected(f"{url}/mcp") as client:
                result = await client.call_tool("ask_agent", {"question": "What is six times seven?"})
    assert text_of(result) == example("utility-and-agent.md", "Calls made").rstrip()
