"""What happens when a source is slow: how long each kind of call waits, and what it answers with then.

A call never depends on a read of a source's whole list, which takes a large Hub most of a minute. That read
runs in the background (mirror.py), and calls use the snapshot that it leaves. Below, "the timeout" is
MCP_HUB_TIMEOUT_SECONDS, which bounds one request to a source with its retries (net/upstream.py).

A list, a search or a lookup by name first calls `Catalog.wait_for_snapshots`:

    The source's snapshot is               The call waits               And then answers from
    under two refresh intervals old        not at all                   the snapshot
    older, or its last refresh failed      LOAD_SECONDS for a refresh   the snapshot, with its age
    missing, and another source has one    LOAD_SECONDS for the load    the others, with a notice
    missing, as are all the others         the timeout for the load     nothing: it is an error

While a snapshot is missing, a search or a lookup by name also asks the source itself, if the source offers that,
and so waits only LOAD_SECONDS for the load. The source gets FALLBACK_SECONDS to answer, or the
timeout if there is no snapshot at all.

A lookup by id reads the one record from its source (details.py), unless that was done within RECORD_TTL_SECONDS:

    An older copy of the record is         The call waits               And then answers from
    in the cache or the snapshot           RECORD_SECONDS               that copy, with its age
    nowhere                                the timeout                  nothing: it is an error

Its rating and favourite count are asked for at the same time. Once the record is there they get
RECORD_EXTRAS_SECONDS more, or a notice replaces them.
"""

# Lists, searches and lookups by name.
LOAD_SECONDS = 2  # counted from the start of the load, so that a slow one delays only the first few calls
LOAD_POLL_SECONDS = 0.05  # for a command, which waits for the whole load
CORRECTION_SECONDS = 4  # for the index to take in a record that has just contradicted the snapshot
FALLBACK_SECONDS = 2
FALLBACK_TTL_SECONDS = 60  # how long the results of a source's own search are reused

# Lookups by id. No lifetime here exceeds the source's refresh interval.
RECORD_SECONDS = 3
RECORD_EXTRAS_SECONDS = 2
RECORD_TTL_SECONDS = 60
INCOMPLETE_RECORD_TTL_SECONDS = 3  # for "not found", and for a record that lacks its rating or favourites
OUTAGE_SECONDS = 3  # after a failed read, how long older copies are served without trying the source

# Reads in the background. The pause after a failure doubles each time, within these bounds.
MIN_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 3600  # the longest Retry-After that is obeyed


def outlasting(timeout: float) -> float:
    """A wait in which a request with this timeout can end, so that the caller is told why it failed."""
    return timeout + 1
