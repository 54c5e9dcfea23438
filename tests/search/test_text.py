import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.discovery.search.needs import read_request
from mcp_hub_mcp.search import NOTES, Entry, Query, keywords_of, needs_of, passages_of, rank_once, words_of


def finds(query, text):
    entries = [Entry(each, each, [each]) for each in (text, "an unrelated line")]
    return [match.value for match in rank_once(entries, Query(query)).matches] == [text]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("searching logs", "Search a log"),
        ("pods", "listPods"),
        ("github", "GitHub issues"),
        ("cafe", "Café finder"),
        ("ＳＱＬ", "Runs SQL"),
        ("C++", "Formats C++ code"),
        ("서버", "이 서버는 빠르다"),
        ("배포를", "배포 자동화"),
        ("책을", "책 추천"),
        ("docker", "Docker로 실행"),
        (unicodedata.normalize("NFD", "날씨"), "날씨 조회"),
        ("날씨", unicodedata.normalize("NFD", "날씨 조회")),
        ("検索", "社内文書を検索します"),
        ("ﾃﾞｰﾀ", "データベース"),
        ("向量", "存储向量并查询"),
        ("票", "查询火车票"),
    ],
)
def test_a_word_is_found_however_it_is_written(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"), [("C++", "Formats C# code"), ("the", "the end"), ("서버를", "문서를")]
)
def test_punctuation_stop_words_and_particles_make_no_match(query, text):
    assert not finds(query, text)


def test_keywords_are_the_telling_words_as_written():
    assert keywords_of("I want to search the Jira issues in jira") == ["search", "Jira", "issues"]
    assert keywords_of("Docker로 서버를 배포하고 싶어요") == ["Docker", "서버", "배포"]
    assert keywords_of("天気を調べる") == ["天気", "調"]


@pytest.mark.parametrize(
    ("request_", "needs"),
    [
        ("check the weather, then post it to Slack", {"check the weather", "then post it to Slack"}),
        ("Slack and Jira", {"Slack", "Jira"}),
        ("날씨를 확인하고 슬랙에 보내기", {"날씨를 확인", "슬랙에 보내기"}),
        ("查询天气然后发送邮件", {"查询天气", "发送邮件"}),
        ("광고 차단 결과 보기", set()),
        ("Hello, find the cheapest direct flight from Seoul to Paris in May. Thanks!", set()),
    ],
)
def test_a_request_is_split_only_between_needs(request_, needs):
    assert set(needs_of(request_)) == needs


@pytest.mark.parametrize(
    ("text", "searched"),
    [
        ("Is there an MCP server for reading PDFs?", "reading PDFs"),
        ("번역해주는 MCP 서버 있어?", "번역해주는"),
        ("slack mcp server", "slack"),
        ("날씨 알려주는 MCP 서버", "날씨 알려주는"),
        ("翻訳するツール", "翻訳する"),
        (r"chart C:\reports\salaries.xlsx", "chart C reports salaries xlsx file"),
        ("edit /etc/nginx/nginx.conf", "edit etc nginx conf file"),
        ("MCP server", "MCP server"),
        ("build an MCP server", "build an MCP server"),
        ("restart a server that hangs", "restart a server that hangs"),
        ("call GET /v1/users", "call GET /v1/users"),
    ],
)
def test_the_subject_of_a_request_is_embedded_and_all_its_words_are_keywords(text, searched):
    request = read_request(text)
    assert request.wordings[0] == searched
    assert set(words_of(text)) <= set(words_of(request.text))


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab .。\n", max_size=300), st.integers(2, 60))
def test_passages_fit_their_size_and_lose_no_text(text, size):
    passages = passages_of(text, size)
    assert passages
    assert max(map(len, passages)) <= size
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_passages_end_with_a_sentence_where_they_can():
    assert passages_of("One two three four. Five six seven.", 30) == [
        "One two three four.",
        "Five six seven.",
    ]


@pytest.mark.parametrize(
    ("query", "right", "shorter"),
    [
        (
            "users table",
            "The users table is in the auth schema, with a unique email.",
            "The orders table is big.",
        ),
        ("user table", "Table users: id, email, last login and password hash.", "The user wants a table."),
        ("make targets", "Our make targets are lint, test, dist and release.", "Sales targets are set."),
        (
            "사용자 테이블",
            "사용자 테이블에는 이메일과 가입일, 마지막 로그인 시각이 있다.",
            "주문 테이블은 크다.",
        ),
    ],
)
def test_in_notes_an_everyday_word_counts_where_it_names_a_thing(query, right, shorter):
    notes = [Entry(text, text, [text]) for text in (shorter, right, "The user likes tea.")]
    assert rank_once(notes, Query(query), NOTES).matches[0].value == right
