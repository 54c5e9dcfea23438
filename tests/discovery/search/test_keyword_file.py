"""A restart indexes only the texts that its file lacks, and finds exactly what a fresh index would."""

from dataclasses import replace

import pytest

from mcp_hub_mcp.catalog.model import Operation
from mcp_hub_mcp.discovery.search.servers import CatalogSearch
from mcp_hub_mcp.search import Embedder, keywords
from mcp_hub_mcp.trust.model import Server

SERVERS = [
    Server(
        "hub", "Mail", 1, description="Sends letters", tools=(Operation("send_parcel", "소포를 보냅니다"),)
    ),
    Server("hub", "Fax", 2, description="Sends faxes and letters"),
    Server("hub", "Fax", 3, description="Sends faxes and letters"),
    Server("hub", "Chat", 4, description="Sends greetings"),
]
EDITED = [
    replace(SERVERS[0], description="Sorts letters"),
    SERVERS[2],
    SERVERS[3],
    Server("hub", "Parcel", 5),
]


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Starts a search, and gives what it finds and how many texts it indexed."""
    texts, terms_of = [], keywords.terms_of
    monkeypatch.setattr(keywords, "terms_of", lambda text: texts.append(text) or terms_of(text))

    async def start(*updates, file=tmp_path / "keywords"):
        texts.clear()
        async with CatalogSearch(Embedder(None, tmp_path), keyword_file=file) as search:
            for servers in updates:
                await search.index(servers)
            queries = ("letters", "sends", "parcel", "소포", "faxes", "sorts greetings")
            return [list((await search.find(query)).hits) for query in queries], len(texts)

    return start


async def test_only_changed_texts_are_indexed_again(started):
    found, indexed = await started(SERVERS)
    assert all(found)
    assert indexed == 5
    assert await started([], SERVERS) == (found, 0)
    fresh, _ = await started(EDITED, file=None)
    assert await started(EDITED) == (fresh, 3)
    assert await started(EDITED) == (fresh, 0)


async def test_a_damaged_file_is_rebuilt_and_a_dropped_catalog_leaves_none(started, tmp_path):
    first, file = await started(SERVERS), tmp_path / "keywords"
    file.write_bytes(file.read_bytes()[:-4])
    assert await started(SERVERS) == first
    await started(SERVERS, [])
    assert not file.exists()
