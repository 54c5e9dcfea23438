"""What each server's launch, tools and status were, kept in the catalog's store.

service.py   `History`: this process's copy of the store, which never makes a call wait for a database that is down
states.py    what is remembered of a server, and the changes between two such states
reads.py     the queries
writes.py    the updates, and the limits that keep the tables small
"""
