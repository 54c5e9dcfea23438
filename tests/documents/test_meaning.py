"""Search with a real model, on the demo's samples."""

import re

import pytest

from mcp_hub_mcp.documents import SAMPLES
from tests.documents.files import passages, read_library, search_once_read, write
from tests.support.models import MULTILINGUAL, SMALL, model_env
from tests.support.product import ROOT, Product, eventually, over_stdio, text_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Product(
        folder, "--demo", "--toolsets", "docs", **model_env(MULTILINGUAL, folder / "cache")
    ) as product:
        yield product.until_indexed()


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("How much vacation do I get?", "Time off"),
        ("在宅勤務", "Remote work"),
        ("how to revert a bad release", "Rolling back"),
        ("what is the SLA of billing-api?", "Rows 1-3"),
        ("Where do I pick up my laptop on the first day?", "노트북 수령"),
        ("호텔 숙박비 한도", "Travel"),
    ],
)
def test_other_words_and_other_languages_find_the_section(demo, query, heading):
    assert heading in [passage["heading"].rpartition(" > ")[2] for passage in passages(demo, query, limit=2)]


@pytest.mark.parametrize(
    "query", ["recipe for chocolate cake", "Who painted the Mona Lisa?", "zzqx", "김치찌개"]
)
def test_an_unrelated_question_finds_nothing(demo, query):
    assert passages(demo, query) == []


def test_a_file_of_one_word_is_no_answer_to_any_other_word(serve, tmp_path):
    folder = write(
        tmp_path / "data", {"a.txt": "test", "b.md": "hello", "c.md": "Bicycles go in the basement."}
    )
    product = serve("--toolsets", "docs", DATA_DIR=folder, **model_env(MULTILINGUAL, tmp_path / "cache"))
    product.until_indexed()
    assert [passages(product, word) for word in ("zebra", "kubernetes", "visa", "주차")] == [[]] * 4
    assert [it["source"] for it in passages(product, "hello")] == ["b.md"]


def test_the_manuals_example_is_what_the_demo_answers(demo):
    manual = (ROOT / "docs/documents.md").read_text(encoding="utf-8")
    query, answer = re.search(r'`rag_search\("(.*?)"\)`.*?````text\n(.*?)\n````', manual, re.DOTALL).groups()
    date = re.compile(r"modified \S+")  # that of the checkout
    assert date.sub("", text_of(demo.call("rag_search", query=query))) == date.sub("", answer)


def test_every_sample_says_that_it_is_one():
    for file in SAMPLES.iterdir():
        assert file.name.startswith("sample-")
        assert re.search("made up|가상", file.read_text(encoding="utf-8"))


async def test_a_demo_prefers_data_dir(tmp_path):
    folder = write(tmp_path / "mine", {"a.md": "Hotels for alpacas"})
    async with over_stdio(tmp_path, "--demo", "--toolsets", "docs", DATA_DIR=folder) as client:
        result = await search_once_read(client, "hotels")
    assert text_of(result).endswith("[Grounded in 1 retrieved chunk(s) from a.md]")


def test_keywords_answer_while_a_large_folder_is_being_embedded(serve, tmp_path):
    filler = "".join(f"# Part {number}\n\n{'Plain words fill the page. ' * 40}\n\n" for number in range(3000))
    write(tmp_path / "data", {"large.md": filler + "# Last\n\nThe alpaca is called Pebble."})
    product = serve("--toolsets", "docs", **model_env(SMALL, tmp_path / "cache"))
    eventually(
        lambda: (found := product.get("/ready").json()["documents"])["embedded"] and found["state"] == "ready"
    )
    text = text_of(product.call("rag_search", query="What is the alpaca's name?", limit=1))
    assert re.match(r"Note: Ranked partly by keywords only: [\d,]+ of 3,001", text)
    assert "Pebble" in text
    assert product.get("/ready").json()["indexing"]


async def test_one_long_section_leaves_room_for_another_file(tmp_path):
    more_of_the_same = "\n\n".join(["The alpaca grazes. " + "So do the others. " * 60] * 8)
    write(tmp_path / "data", {"long.md": more_of_the_same, "other.md": "An alpaca. " + "Wool is warm. " * 80})
    found = await (await read_library(tmp_path / "data")).search.find("alpaca", 3)
    assert [passage.source for passage in found.passages] == ["long.md", "other.md", "long.md"]
