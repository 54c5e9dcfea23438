"""What an operator meets: no key, no extra, private CAs, proxies, deadlines and tracing variables."""

import ssl

import trustme

from tests.agent.scripted import KEY, SILENCE, Raw, calls, says, scripted
from tests.support import messages
from tests.support.product import PATIENCE, free_port, run, text_of

AGENT = ("--toolsets", "agent")


def failure(product):
    result = product.call("ask_agent", question="Anyone there?")
    assert result["isError"]
    return text_of(result)


def answer(product):
    return product.call("ask_agent", question="Anyone there?")["structuredContent"]["answer"]


def test_without_a_key_it_starts_and_names_the_setting(serve, model):
    product = serve(*AGENT, OPENAI_BASE_URL=model.url)
    assert messages.says(failure(product), "agent.no_model")
    assert product.get("/ready").status_code == 503


def test_without_the_extra_it_starts_and_gives_the_install_command(serve, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['langgraph'] = None", encoding="utf-8"
    )
    product = serve(*AGENT, PYTHONPATH=tmp_path, **model.settings)
    text = failure(product)
    assert text.endswith('pip install ".[agent]"')
    assert "\n" not in text
    assert product.get("/ready").status_code == 503


def test_bad_model_settings_stop_only_a_server_that_uses_them(serve, tmp_path):
    bad = {"OPENAI_BASE_URL": "localhost:1/v1"}
    assert serve("--toolsets", "utility", OPENAI_API_KEY="two words", **bad).get("/ready").status_code == 200
    assert "Bad setting OPENAI_BASE_URL" in run(tmp_path, *AGENT, **bad).stderr


def test_a_bad_ca_file_stops_start_up(model, tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate", encoding="utf-8")
    assert (
        "Bad setting MCP_HUB_CA_FILE"
        in run(tmp_path, *AGENT, MCP_HUB_CA_FILE="ca.pem", **model.settings).stderr
    )


def test_langgraph_loads_on_first_use_and_traces_nothing(serve, model):
    model.script(calls(("invented", {})), says("Yes."))
    with scripted(says("")) as collector:
        switches = ["LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"]
        tracing = dict.fromkeys(switches, "true") | {
            "LANGSMITH_ENDPOINT": collector.origin,
            "LANGSMITH_API_KEY": "k",
        }
        product = serve(*AGENT, PYTHONPROFILEIMPORTTIME=1, **tracing, **model.settings)
        assert product.get("/ready").status_code == 200
        assert "langgraph" not in product.log
        assert answer(product) == "Yes."
        assert "langgraph" in product.log
        product.stop()  # traces are flushed at exit
        assert collector.seen == []
    assert "tools" not in model.requests[0]


def test_a_silent_model_meets_the_deadline(serve, model):
    model.script(SILENCE)
    product = serve(*AGENT, MCP_HUB_AGENT_SECONDS=1.5, **model.settings)
    assert messages.says(failure(product), "agent.timed_out", seconds=1.5)
    assert model.hung_up.wait(PATIENCE)


def test_a_private_ca_is_trusted_once_named_and_loopback_skips_the_proxy(serve, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted(says("Yes."), tls=tls) as model:
        settings = model.settings | {"https_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": ""}
        assert "set MCP_HUB_CA_FILE" in failure(serve(*AGENT, **settings))
        assert answer(serve(*AGENT, MCP_HUB_CA_FILE="ca.pem", **settings)) == "Yes."


def test_a_remote_endpoint_is_reached_through_the_proxy(serve, model):
    model.script(says("Yes."))
    settings = model.settings | {"OPENAI_BASE_URL": "http://model.invalid/v1/"}
    assert answer(serve(*AGENT, http_proxy=model.origin, no_proxy="", **settings)) == "Yes."
    assert model.seen == [("http://model.invalid/v1/chat/completions", f"Bearer {KEY}")]


def test_an_azure_address_and_extra_request_fields_reach_the_endpoint(serve, model):
    path = "/openai/deployments/chat/chat/completions?api-version=2024-10-21&code=s3cret-code"
    settings = model.settings | {"OPENAI_BASE_URL": model.origin + path}
    product = serve(*AGENT, MCP_HUB_AGENT_EXTRA_BODY='{"reasoning_effort": "none"}', **settings)
    model.script(says("Yes."), Raw(404, {"error": {"message": "No s3cret-code for 2024-10-21"}}))
    assert answer(product) == "Yes."
    assert (model.seen, model.headers["api-key"]) == ([(path, f"Bearer {KEY}")], KEY)
    assert model.requests[0]["reasoning_effort"] == "none"
    text = failure(product)
    assert text.endswith('It said: "No [hidden] for 2024-10-21"')
    assert "s3cret" not in text
