"""Names that are written by ear, in Hangul or katakana. The products are invented, as a company's own would be."""

import pytest

from mcp_hub_mcp.discovery.search.servers import rank_by_words
from mcp_hub_mcp.trust.model import Server

NAMES = ("Tasknest", "Logpilot", "Deploy Bot", "VaultDB", "Metricflow", "Zephyr", "QMail", "Core", "Case")
SERVERS = [Server("hub", name, id) for id, name in enumerate(NAMES, 1)]


def found(query):
    return [hit.server.name for hit in rank_by_words(SERVERS, query).hits]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("태스크네스트", "Tasknest"),
        ("タスクネスト", "Tasknest"),
        ("로그파일럿에서 검색", "Logpilot"),
        ("ログパイロットで検索する", "Logpilot"),
        ("디플로이 봇", "Deploy Bot"),
        ("デプロイボット", "Deploy Bot"),
        ("메트릭플로우 서버", "Metricflow"),
        ("ﾒﾄﾘｯｸﾌﾛｰ", "Metricflow"),
        ("제피르", "Zephyr"),
        # An abbreviation is spelt out, or left in Latin letters.
        ("볼트디비", "VaultDB"),
        ("볼트DB에 저장", "VaultDB"),
        ("ボルトディービー", "VaultDB"),
        ("큐메일", "QMail"),
        ("Q메일", "QMail"),
    ],
)
def test_a_name_is_found_by_its_sound(query, name):
    assert found(query) == [name]


@pytest.mark.parametrize(
    "query", ["소리", "소스", "치과 예약", "カレンダー", "ー", "ッ", "ャ", "가" * 3000], ids=range(8)
)
def test_other_words_are_no_names(query):
    assert found(query) == []
