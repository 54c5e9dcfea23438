"""The catalog: the servers that its sources list, in one model, kept fresh and searchable.

service.py          `Catalog`, which the tools ask. Start here
waiting.py          what happens when a source is slow, with every time limit
sources/            the interface of a source, and the two that exist: the Hub and a registry
mirror.py           keeps a `Snapshot` (snapshot.py) of one source, in memory and on disk
reconciliation.py   what to believe when a source contradicts its snapshot
merged.py           joins the snapshots into one `View` (view.py) and one search index (search/)
evidence.py         adds to each server its history (history/), its verification and its look-alikes
warnings.py         what people must know about a server, among it the plain facts of facts.py
details.py          reads one server's record from its source
fallback.py         uses a source's own search until its first snapshot has arrived
"""
