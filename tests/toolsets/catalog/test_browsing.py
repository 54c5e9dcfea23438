"""What a client sees of the recorded Hub, over every transport. The SDK checks each result against its schema."""

import json
import unicodedata
from unittest.mock import ANY

import pytest
from mcp.shared.exceptions import MCPError

from tests.support.product import hub_state, text_of

DETAILS, LIST, SEARCH = "get_mcp_server_details", "list_mcp_servers", "search_mcp_servers"


def ids(result):
    return [server["id"] for server in result.structured_content["servers"]]


def test_details_tell_what_the_hubs_own_detail_route_does_not(client, shared_hub):
    result = client.call(DETAILS, server_id=2)
    found = dict(result.structured_content)
    assert "publishers" in found.pop("about")
    assert found == {
        "outcome": "found",
        "id": 2,
        "name": "사내 위키 검색",
        "source": "hub",
        "status": "approved",
        "description": "컨플루언스 문서를 검색하고 요약합니다. Confluence wiki search.",
        "announcement": "v2 주소로 이전했습니다. 설정을 갱신해 주세요.",
        "warnings": ['Its publisher announces: "v2 주소로 이전했습니다. 설정을 갱신해 주세요."'],
        "author": "박준호",
        "author_username": "junho.park",
        "favorites_count": 5,
        "rating": {"average": 3.75, "count": 2},
        "repository_url": "https://git.example.com/junho.park/mcp-2",
        "hub_url": f"{shared_hub}/mcp/2",
        "reviews": [
            {"author": "김민지", "stars": 3.5, "date": "2025-11-08T10:00:00Z", "text": "가끔 느립니다."},
            {"author": ANY, "stars": 4.0, "date": "2025-11-07T10:00:00Z", "text": "요약 품질이 좋아요."},
        ],
        "changes": [],
        "verification": {
            "state": "not_checked",
            "checked_at": None,
            "differences": [],
            "reason": "we connect only where the operator allows",
        },
        "created_at": "2025-09-05T09:00:00.123456Z",
        "updated_at": "2025-09-05T12:00:00.123456Z",
        "health": "healthy",
        "health_checked_at": "2025-11-20T01:00:00Z",
        "category": "Documentation",
        "tags": ["Productivity", "검색", "문서"],
        "connections": [{"transport": "sse", "url": "https://wiki.example.com/sse"}],
        "tools": [
            {
                "name": "get_page",
                "description": "문서 본문을 가져옵니다",
                "parameters": [
                    {"name": "page_id", "type": "integer", "required": True, "description": "문서 번호"}
                ],
            },
            {
                "name": "search_pages",
                "description": "키워드로 문서를 찾습니다",
                "parameters": [
                    {"name": "query", "type": "string", "required": True, "description": "검색어"},
                    {"name": "space", "type": "string", "required": False, "description": "스페이스 키"},
                ],
            },
        ],
        "prompts": [
            {
                "name": "요약",
                "description": "문서를 세 줄로 요약",
                "parameters": [{"name": "page_id", "required": True}],
            }
        ],
        "resources": [{"uri": "wiki://spaces", "name": "스페이스 목록", "mime_type": "text/plain"}],
        "tools_total": 2,
        "next_tools_offset": None,
    }
    for fact in (
        "박준호",
        "Favourites: 5",
        "3.75 of 5",
        "mcp-2",
        "2025-09-05",
        "v2 주소",
        "page_id",
        "wiki://spaces",
    ):
        assert fact in text_of(result)


def test_a_rating_counts_each_person_once_and_skips_deleted_and_starless_comments(client):
    assert client.call(DETAILS, server_id=1).structured_content["rating"] == {"average": 4.25, "count": 2}


def test_the_hubs_invented_tool_is_not_reported(client):
    result = client.call(DETAILS, server_id=16)
    assert result.structured_content["tools"] == []
    assert "No tools listed" in text_of(result)


@pytest.mark.parametrize(("server_id", "status"), [(26, "pending"), (29, "rejected")])
def test_an_unapproved_server_gives_its_status_and_nothing_more(client, server_id, status):
    result = client.call(DETAILS, server_id=server_id)
    assert result.structured_content == {"outcome": "unapproved", "id": server_id, "status": status}
    assert status in text_of(result)
    assert hub_state()["servers"][server_id - 1]["name"] not in text_of(result)


@pytest.mark.parametrize("name", ["사내 위키 검색", unicodedata.normalize("NFD", " 사내  위키 검색 ")])
def test_a_name_finds_its_server(client, name):
    assert client.call(DETAILS, name=name) == client.call(DETAILS, server_id=2)


def test_a_name_counts_beside_an_id_of_zero_and_a_namespaced_one_counts_as_an_id(client):
    assert client.call(DETAILS, server_id=0, name="Weather Now") == client.call(DETAILS, server_id=4)
    assert "No server named 'com.example/none'" in text_of(client.call(DETAILS, server_id="com.example/none"))


def test_a_repeated_name_lists_the_candidates(client):
    found = client.call(DETAILS, name="jira bridge").structured_content
    assert (found["outcome"], [server["id"] for server in found["candidates"]]) == ("ambiguous", [1, 22])


def test_no_result_holds_a_secret_an_address_or_a_null(client):
    results = [client.call(DETAILS, server_id=server_id) for server_id in range(1, 31)]
    results += [
        client.call(LIST, limit=100),
        client.call("get_catalog_overview"),
        client.call(SEARCH, query="api"),
    ]
    for result in results:
        assert not result.is_error
        seen = text_of(result) + json.dumps(result.structured_content)
        assert not any(mark in seen for mark in ("FAKE-", "@example.com", "is_admin", "None"))


def test_the_most_favourited_come_first(client):
    listing = client.call(LIST, limit=6).structured_content
    assert [(server["id"], server["favorites_count"]) for server in listing["servers"]] == [
        *((1, 6), (2, 5), (3, 4), (4, 3), (5, 2), (6, 2))
    ]
    assert (listing["total"], listing["next_offset"]) == (25, 6)


@pytest.mark.parametrize("sort", ["favorites", "created_at", "name"])
def test_pages_neither_lose_nor_repeat_a_server(client, sort):
    seen, offset = [], 0
    while offset is not None:
        page = client.call(LIST, sort=sort, limit=3, offset=offset)
        seen, offset = seen + ids(page), page.structured_content["next_offset"]
        assert offset is None or f"offset={offset}" in text_of(page)
    assert sorted(seen) == list(range(1, 26))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"sort": "created_at", "limit": 2}, [25, 24]),
        ({"sort": "created_at", "order": "ASC", "limit": 2}, [1, 2]),
        ({"sort": "name", "limit": 2}, [10, 16]),
        ({"tag": "DEVOPS"}, [7, 11, 18]),
        ({"category": "code tools"}, [5, 23, 10]),
        ({"author": "이서연"}, [6, 13, 19]),
        ({"author": "Seoyeon.Lee", "tag": "ai"}, [13]),
        ({"tag": "hr-internal"}, []),
        ({"offset": 25}, []),
    ],
)
def test_lists_sort_and_filter(client, arguments, expected):
    assert ids(client.call(LIST, **arguments)) == expected


def test_search_reads_tools_and_names_those_that_matched(client):
    best = client.call(SEARCH, query="search_pages").structured_content["servers"][0]
    assert (best["id"], best["matched_tools"][0]) == (2, "search_pages")


def test_search_finds_only_approved_servers(client):
    assert ids(client.call(SEARCH, keyword="weather")) == [4]
    assert ids(client.call(SEARCH, query="payroll salary")) == []


def test_search_filters_by_tag_and_pages(client):
    both = ids(client.call(SEARCH, query="log search", tag="LOGS"))
    assert sorted(both) == [11, 12]
    assert ids(client.call(SEARCH, query="log search", tag="logs", limit=1, offset=1)) == both[1:]


def test_the_overview_counts_approved_servers_only(client):
    overview = client.call("get_catalog_overview").structured_content
    assert overview["total_servers"] == 25
    assert [server["id"] for server in overview["most_favorited"]] == [1, 2, 3, 4, 5]
    assert [server["id"] for server in overview["newest"]] == [25, 24, 23, 22, 21]
    assert overview["top_contributors"][0] == {
        "author": "김민지",
        "author_username": "minji.kim",
        "servers": 6,
    }
    tags = {tag["name"]: tag["servers"] for tag in overview["tags"]}
    assert tags["DevOps"] == 3
    assert not tags.keys() & {"devops", "hr-internal"}


def test_arguments_are_taken_as_clients_send_them(client):
    assert client.call(DETAILS, server_id="2", name=None, tools_offset=None) == client.call(
        DETAILS, server_id=2.0
    )
    assert client.call(LIST, limit="20", sort=None, order="", tag=None) == client.call(LIST)


def test_an_unknown_argument_is_reported_in_both_forms(client):
    result = client.call(LIST, status="pending")
    assert "status" in result.structured_content["notices"][0]
    assert result.structured_content["notices"][0] in text_of(result)


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        (DETAILS, {}, "server_id or name"),
        *((DETAILS, {"server_id": bad}, "server_id") for bad in ("two", 2.5, True, -1, 10**30, [2], "NaN")),
        (DETAILS, {"server_id": 999}, "999 was not found"),
        (DETAILS, {"name": "Postgres Explore"}, "Postgres Explorer"),
        (LIST, {"sort": "stars"}, "'favorites', 'created_at' or 'name'"),
        (LIST, {"limit": 0}, "limit"),
        (LIST, {"offset": -1}, "offset"),
        (SEARCH, {}, "Missing argument query"),
        (SEARCH, {"query": " \u200b\0"}, "empty"),
        (SEARCH, {"query": "a" * 4001}, "at most 4000 characters"),
    ],
)
def test_a_wrong_call_is_an_error_that_names_the_cause(client, tool, arguments, named):
    result = client.call(tool, **arguments)
    assert result.is_error
    assert named in text_of(result)
    assert len(text_of(result)) < 400


def test_an_unknown_tool_is_a_protocol_error_that_names_the_tools(client):
    with pytest.raises(
        MCPError, match=r"no tool 'no_such_tool'.*search_mcp_servers.*MCP_HUB_TOOLSETS"
    ) as raised:
        client.call("no_such_tool")
    assert raised.value.code == -32602
