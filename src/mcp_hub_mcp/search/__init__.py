"""One search engine for every corpus: keywords and meaning, ranked together.

A process has one `Embedder`. Each corpus has one class that turns its records into `Entry` values, keeps them in a
private `Index`, and chooses a style for it. It imports from this module alone:

    async with Index[Note](embedder, "notes") as index:
        await index.put([Entry(note.key, note, passages_of(note.text))])
        ranking = await index.search(Query("editor settings", keep=is_mine, limit=5))
        await index.remove([note.key])

- An entry is what a search returns: a server, a memory, a chunk of a file. It has one or more passages, and
  `Match.passages` says which of them fit. Putting a key again replaces it; unchanged text costs nothing.
- `put` returns once keywords find the entries and stored vectors are loaded. The other vectors follow in the
  background (`indexing`, `progress`, `settled`), and queries go ahead of that work.
  Without a model everything still answers, and `Ranking.notice` says why.
- Vectors are kept by model identity and `digest_of(passage)`: in the cache folder, or in the index's own
  `VectorStore`. Removing an entry leaves its vectors in the store, for the store's owner to delete.
- `Match.relevance` runs from 0 to 1 and means the same for any model and size of corpus. From `RELEVANT` up a
  match is related to the query, and below `UNRELATED` it plainly is not. `Match.fits` says where the
  matches end. A short note is found far better with its title or key put before its text.
- An index is cheap to make. One that lives in a cache needs no `async with`: `close` it when it is dropped.

Nothing here blocks the event loop, except `rank_once`, which is for a thread or a short list.

To follow a search, read index.py, then ranking.py (the order), scoring.py (the scores) and calibration.py (their
scale). phrases.py reads a query's phrases as needs. table.py and keywords.py hold the data, text.py cuts text into
terms, and embedding/ makes the vectors.
"""

from mcp_hub_mcp.search.calibration import RELEVANT, UNRELATED, Floats
from mcp_hub_mcp.search.embedding.embedder import Embedder, ModelStatus
from mcp_hub_mcp.search.embedding.vectors import VectorStore, digest_of
from mcp_hub_mcp.search.index import Index, rank_once
from mcp_hub_mcp.search.ranking import Lazy, Match, Query, Ranking, Rescorer
from mcp_hub_mcp.search.scoring import LISTINGS, NOTES, PROSE
from mcp_hub_mcp.search.table import Entry
from mcp_hub_mcp.search.text import (
    fold,
    keywords_of,
    needs_of,
    passages_of,
    split_identifier,
    terms_of,
    wordings_of,
    words_of,
)

__all__ = [
    "LISTINGS",
    "NOTES",
    "PROSE",
    "RELEVANT",
    "UNRELATED",
    "Embedder",
    "Entry",
    "Floats",
    "Index",
    "Lazy",
    "Match",
    "ModelStatus",
    "Query",
    "Ranking",
    "Rescorer",
    "VectorStore",
    "digest_of",
    "fold",
    "keywords_of",
    "needs_of",
    "passages_of",
    "rank_once",
    "split_identifier",
    "terms_of",
    "wordings_of",
    "words_of",
]
