"""The catalog: what its sources list, in one model, kept fresh.

service.py          `Catalog`, which `trust/` reads. Start here
waiting.py          what happens when a source is slow, with every time limit
sources/            the interface of a source, and the two that exist: the Hub and a registry
mirror.py           keeps a `Snapshot` (snapshot.py) of one source, in memory and on disk
reconciliation.py   what to believe when a source contradicts its snapshot
details.py          reads one server's record from its source
"""
