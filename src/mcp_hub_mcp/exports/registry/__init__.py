"""The catalog as an MCP Registry. transport/registry_routes.py serves it.

service.py      `ServedRegistry`, which answers the API's requests. Start here
query.py        the parameters of a request
edition.py      every row at one moment, ready to send
rows.py         one server as a server.json
installing.py   the part of a row from which an editor writes a config
kiro.py         one server in Kiro's stricter format
"""
