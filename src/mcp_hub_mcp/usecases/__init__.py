"""What tools, pages and commands share. Each of those parses its input, calls a use case, and renders the value.

services.py       `Services`, which every use case takes
resolve.py        from an id or a name to a server
find.py           from a need to the servers that fit
install_plan.py   from servers to a client's config
check.py          from a config to its problems
approve.py        from an edit that is held to one that is accepted
advise.py         from a listing to advice for its publisher
insights.py       the operator's report
"""
