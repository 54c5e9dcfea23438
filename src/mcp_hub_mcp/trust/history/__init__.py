"""What each server's launches, tools and status were, and which launches are accepted. docs/trust.md describes it.

service.py   `History`: this process's copy of the store, which never makes a call wait for a database that is down
ledger.py    a record for each server ever seen: which listing is which server, and which acceptance counts
changes.py   what is remembered of a listing, and the changes between two such states
reads.py     the queries
writes.py    the updates, and the limits that keep the tables small
tables.py    the tables
"""
