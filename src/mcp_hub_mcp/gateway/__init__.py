"""Calls the tools of listed servers on a user's behalf. docs/gateway.md describes what users see.

`service.py` takes a call through these steps:

    repeats.py      has a proxy sent this request before?
    routes.py       may this server be called, and at which launch?
    credentials/    what does this user send to it?
    limits.py       is there room for one more call to it?
    pool.py         this user's session with it, and its live tools. `upstream/` speaks the protocol
    trust/pins/     is the tool as it was accepted?
    rules.py        may it be run this way? `arguments.py` checks its arguments against its schema
    results.py      what does the caller get? `content.py` makes the result valid, `paging.py` cuts a long one,
                    and `stored_pages.py` keeps the rest

All of them share one `deadline.py`.
"""
