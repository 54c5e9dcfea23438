"""Connects to the catalog's remote servers, where the operator allows it, to learn whether they work.

check.py checks one server, and verifier.py decides which to check when. A check does the handshake and lists the
tools. It calls none, and sends no credential.
"""
