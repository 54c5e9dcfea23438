"""What `add`, `remove` and `status` do with clients' files on the user's own machine. No server uses this package.

    places.py                           where each client keeps its files
    client_file.py                      one such file, and the entries in it
    adding.py, removing.py, status.py   work out a `Change` to a file, and write nothing
    changes.py                          shows a change, and saves it with a backup
    editing/, atomic.py                 change a text and nothing else in it; replace a file in one step

All that is known of the catalog comes from its tools, through `catalog.py`. They run in this process, or at the
company's deployment (`deployment.py`, `sign_in.py`). `withholding.py` takes the secrets out of what is sent there.
"""
