"""The agent over every toolset: what it is offered, whose data it sees, and the sources it reports."""

import pytest

from tests.agent.scripted import calls, says
from tests.conftest import blocking
from tests.support.product import Product, connected, text_of


@pytest.fixture(scope="module")
def product(model, shared_hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    (folder / "data").mkdir()
    (folder / "data/leave.md").write_text("# Leave\n\nParental leave lasts 26 weeks.\n", encoding="utf-8")
    settings = {
        "MCP_HUB_URL": shared_hub,
        "MCP_HUB_TOKENS": "first:one,second:two",
        "MCP_HUB_LOG_FORMAT": "json",
    }
    with Product(folder, "--toolsets", "all", **settings, **model.settings) as started:
        yield started.until_indexed()


@pytest.fixture(scope="module")
def first(product):
    with blocking(connected(product.url + "/mcp", token="one")) as client:
        client.call("setContext", key="editor", content="My favourite editor is Helix.")
        yield client


def test_the_model_is_offered_each_read_only_tool_once(first, model):
    model.script(says("Nothing."))
    first.call("ask_agent", question="What can you do?")
    offered = {
        tool["function"]["name"]: tool["function"]["parameters"] for tool in model.requests[0]["tools"]
    }
    left_out = {"ask_agent", "setContext", "deleteContext", "search_notes", "calcular", "agora"}
    assert offered == {tool.name: tool.input_schema for tool in first.tools() if tool.name not in left_out}


def test_a_write_is_refused(first, model):
    writes = ("deleteContext", {"key": "editor"}), ("setContext", {"key": "editor", "content": "None."})
    model.script(calls(*writes), says("I could not."))
    made = first.call("ask_agent", question="Forget my editor.").structured_content["calls"]
    assert [call["error"].partition(":")[0] for call in made] == ["Refused", "Refused"]
    assert "Helix" in text_of(first.call("getContext", query="favourite editor"))


def test_calls_run_as_the_caller(first, model, product):
    script = calls(("getContext", {"query": "favourite editor"})), says("Done.")
    model.script(*script)
    first.call("ask_agent", question="Which editor?")
    assert "Helix" in model.tool_replies[0]

    model.script(*script)
    theirs = product.call("ask_agent", {"authorization": "Bearer two"}, question="Which editor?")
    assert "Helix" not in model.tool_replies[0]
    assert theirs["structuredContent"]["sources"] == []
    assert '"tool": "getContext", "outcome": "ok", "caller": "token:second"' in product.log


def test_sources_are_what_each_tool_returned_without_repeats(first, model):
    listed = first.call("list_mcp_servers", limit=1).structured_content["servers"][0]
    server, server_id = listed["name"], listed["id"]
    lookups = {
        ("document", "leave.md"): [
            ("rag_search", {"query": "parental leave"}),
            ("read_document", {"source": "leave.md"}),
        ],
        ("memory", "editor"): [("getContext", {"query": "favourite editor"}), ("listContext", {})],
        ("server", server): [
            ("list_mcp_servers", {"limit": 1}),
            ("search_mcp_servers", {"query": server, "limit": 1}),
            ("get_mcp_server_details", {"server_id": server_id}),
            ("get_install_config", {"server_id": server_id, "client": "cursor"}),
        ],
    }
    for (kind, name), wanted in lookups.items():
        for call in wanted:
            model.script(calls(call, call), says("See invented.md."))
            result = first.call("ask_agent", question="Where is it written?")
            assert result.structured_content["sources"] == [{"kind": kind, "name": name}], call
            assert text_of(result).endswith(f"Sources it was shown:\n- {kind}: {name}")


def test_every_toolset_starts_without_a_key(serve, model):
    product = serve("--toolsets", "all", OPENAI_BASE_URL=model.url)
    assert product.get("/ready").status_code == 200
    assert "OPENAI_API_KEY" in text_of(product.call("ask_agent", question="Anyone there?"))


def test_the_model_is_asked_for_phrases_and_they_reach_the_search(first, model):
    arguments = {"query": "I have a toothache", "phrases": ["dentist visits"]}
    model.script(calls(("search_mcp_servers", arguments)), says("There is none."))
    first.call("ask_agent", question="I have a toothache")
    assert "phrases" in model.requests[0]["messages"][0]["content"]
    assert '"dentist visits"' in model.tool_replies[0]
