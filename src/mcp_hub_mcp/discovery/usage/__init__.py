"""What people searched for and chose, if `MCP_HUB_USAGE` is on. docs/usage.md describes it.

`recorder.py` takes searches and requests for install configs to the store, where `writes.py` pairs them into
choices. `learner.py` follows the store, and so the other replicas too, and keeps what `../search/learned.py`
makes of the choices up to date. `expiry.py` removes what is too old.
"""
