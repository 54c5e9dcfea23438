"""Which language a visitor gets, and that no text lacks its Korean."""

import re
import tomllib

import pytest
from starlette.requests import Request

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.web.languages import ROOT, language_of, translations
from mcp_hub_mcp.web.templating import environment

PLACEHOLDER = re.compile(r"%\((\w+)\)")


@pytest.fixture(scope="module")
def english():
    """Every text that can be translated, with the names of the values that it is given."""
    texts = {}
    for file in ROOT.rglob("*.html"):
        for _line, _function, found in environment("en").extract_translations(file.read_text("utf-8")):
            text = found if isinstance(found, str) else [it for it in found if it][-1]  # the plural
            texts[text] = set(PLACEHOLDER.findall(text))
    return texts


def test_every_text_has_its_korean(english):
    assert [text for text in english if text not in translations("ko").texts] == []


def test_no_korean_is_left_over_or_asks_for_a_value_that_it_is_not_given(english):
    for file in ROOT.rglob("ko.toml"):
        for text, korean in tomllib.loads(file.read_text("utf-8")).items():
            assert text in english, f"{file} has a text that nothing uses"
            assert set(PLACEHOLDER.findall(korean)) <= english[text], text
            assert korean.count("`") % 2 == 0, text
            assert re.findall(r"</?\w+>", korean) == re.findall(r"</?\w+>", text), text


@pytest.mark.parametrize(
    ("query", "headers", "language"),
    [
        ("", {}, "en"),
        ("", {"accept-language": "ko-KR,ko;q=0.9,en-US;q=0.8"}, "ko"),
        ("", {"accept-language": "en;q=0.5, KO;q=0.8"}, "ko"),
        ("", {"accept-language": "ja,ko;q=0.7,en;q=0.3"}, "ko"),
        ("", {"accept-language": "kok,ko;q=0"}, "en"),
        ("", {"accept-language": "*;q=x,,;"}, "en"),
        ("", {"accept-language": "ko", "cookie": "mcp_hub_language=en"}, "en"),
        ("lang=ko", {"cookie": "mcp_hub_language=en"}, "ko"),
        ("lang=../x", {"cookie": "mcp_hub_language=fr"}, "en"),
    ],
)
def test_the_switch_beats_the_cookie_which_beats_the_browser(query, headers, language):
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    assert language_of(Request({"type": "http", "query_string": query.encode(), "headers": raw})) == language


def test_a_sentence_is_escaped_and_one_without_korean_is_marked_as_english():
    say = environment("ko").filters["say"]
    assert say(Message("health.crashed", tasks="<b> 100%")) == "중단됨: &lt;b&gt; 100%"
    assert say(Message("general.missing_extra", needed_by="`<b>`", extra="", module="")).startswith(
        '<span lang="en"><code>&lt;b&gt;</code>'
    )
