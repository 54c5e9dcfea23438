"""The memory store's tables, which are the same in SQLite and PostgreSQL. docs/memory.md describes them.

Every later release must read what this one wrote: to change the format, append a migration to `MEMORY_STORE`.
"""

from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store, StoreDefinition

_FORMAT_1 = (
    # Each change to an owner's memories raises `revision`, which tells other processes to catch up.
    """CREATE TABLE memory_owners (
        owner TEXT NOT NULL PRIMARY KEY,
        revision BIGINT NOT NULL
    )""",
    # `version` names the current value. `revision` is the owner's, as of this memory's last change.
    """CREATE TABLE memory_keys (
        id {id},
        owner TEXT NOT NULL REFERENCES memory_owners,
        key TEXT NOT NULL,
        version INTEGER NOT NULL,
        revision BIGINT NOT NULL,
        UNIQUE (owner, key),
        UNIQUE (owner, revision)
    )""",
    # `metadata` is a JSON object, as text so that it comes back as it was given.
    """CREATE TABLE memory_values (
        memory BIGINT NOT NULL REFERENCES memory_keys ON DELETE CASCADE,
        version INTEGER NOT NULL,
        updated_at TEXT NOT NULL,
        metadata TEXT NOT NULL,
        content TEXT NOT NULL,
        PRIMARY KEY (memory, version)
    )""",
    # A cache of embeddings. They are found by a digest of their text, so how text is cut is no part of the format.
    """CREATE TABLE memory_vectors (
        memory BIGINT NOT NULL REFERENCES memory_keys ON DELETE CASCADE,
        model TEXT NOT NULL,
        digest {bytes} NOT NULL,
        vector {bytes} NOT NULL,
        PRIMARY KEY (memory, model, digest)
    )""",
    "CREATE INDEX memory_vectors_by_digest ON memory_vectors (digest)",
)

MEMORY_STORE = StoreDefinition(
    file_name="mcp-hub-memory.sqlite3",
    format_table="memory_format",
    application_id=int.from_bytes(b"MHMm"),
    migrations=(_FORMAT_1,),
    label="memory store",
    folder_setting="RAG_CONTEXT_DATA_DIR",
)


def open_store(settings: Settings) -> Store:
    """The memory store that the settings name, for use in `async with`."""
    return Store(MEMORY_STORE, settings.memory_dir, settings)
