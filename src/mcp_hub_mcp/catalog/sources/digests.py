"""Identifies the text that a server's launches were read from."""

import hashlib
import json


def digest_of(fields: object) -> str:
    """A `Listing.launch_digest` for these JSON values, or "" if they are nested too deeply to have one.

    They may hold a secret. So a digest is kept only for as long as its source shows that very text to its readers.
    """
    try:
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:32]
    except RecursionError:
        return ""
