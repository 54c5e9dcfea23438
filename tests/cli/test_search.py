import json

from mock_hub import MockHub, running
from tests.support.messages import says
from tests.support.models import SMALL, model_env
from tests.support.product import free_port, run

CATALOG = [
    {
        "name": "Forecasts [red]",
        "description": "Weather for <any> city.",
        "tools": [{"name": "get_rain", "description": "The chance of rain tomorrow"}],
    },
    {
        "name": "Toolbelt",
        "tools": [{"name": f"wrench_{size:03}", "description": "x" * 200} for size in range(250)],
    },
]


def test_search_waits_for_meaning_behind_a_progress_bar(tmp_path):
    with running(MockHub(CATALOG)) as hub:
        settings = {
            "MCP_HUB_URL": hub,
            "TTY_COMPATIBLE": 1,
            "TERM": "xterm",
            **model_env(SMALL, tmp_path / "cache"),
        }
        done = run(tmp_path, "search", "will", "it", "be", "wet", "outside", "--limit", 1, **settings)
    assert done.returncode == 0, done.stderr
    assert "Indexing the catalog" in done.stderr
    for shown in ("Forecasts [red]", "Weather for <any> city.", "Tools: get_rain"):
        assert shown in done.stdout
    assert "Toolbelt" not in done.stdout


def test_search_without_its_model_says_why_and_keeps_json_clean(tmp_path):
    done = run(tmp_path, "search", "slack", "--json", "--demo", MCP_HUB_EMBEDDING_MODEL=tmp_path / "absent")
    assert "slack" in json.loads(done.stdout)["servers"][0]["name"].lower()
    assert "absent is not a folder" in done.stderr


def test_search_shows_a_registrys_server_by_its_title_beside_the_name_to_install_it_by(tmp_path):
    with running(MockHub([])) as url:
        done = run(tmp_path, "search", "invoices", MCP_HUB_REGISTRY_URL=url)
    assert "Invoices (sample) · com.example/invoices" in done.stdout


def test_an_unsure_search_names_the_option_for_phrases(tmp_path):
    for words, is_named in (["hungry"], True), (["hungry", "--phrase=send a Slack message"], False):
        assert ("--phrase TEXT" in run(tmp_path, "search", "--demo", *words).stdout) == is_named


def test_search_fails_in_one_line(tmp_path):
    for query, cause in (("", "empty"), ("slack", "Hub")):
        done = run(tmp_path, "search", query, MCP_HUB_URL=f"http://127.0.0.1:{free_port()}")
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert cause in done.stderr


def test_show_prints_every_page_and_fails_on_an_unknown_id(tmp_path):
    with running(MockHub(CATALOG)) as hub:
        text, whole, absent = (
            run(tmp_path, "show", *arguments, MCP_HUB_URL=hub)
            for arguments in ([1], ["Toolbelt", "--json"], [9])
        )
    assert text.stdout.startswith("Forecasts [red] (id 1)\n")
    assert "- get_rain: The chance of rain tomorrow" in text.stdout
    assert [tool["name"] for tool in json.loads(whole.stdout)["tools"]] == [
        f"wrench_{n:03}" for n in range(250)
    ]
    assert not says(whole.stdout, "result.more_tools")
    assert not says(whole.stdout, "result.description_cut")
    assert (absent.returncode, absent.stdout) == (1, "")
    assert "not found" in absent.stderr


def test_show_takes_a_number_too_long_for_an_id_as_a_name(tmp_path):
    name = "123456789012"
    with running(MockHub(CATALOG)) as hub:
        absent = run(tmp_path, "show", name, MCP_HUB_URL=hub)
    assert f"No server named '{name}' was found" in absent.stderr
