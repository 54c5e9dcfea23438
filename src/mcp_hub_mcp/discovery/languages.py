"""The languages in which a catalog is written, so that a caller can say a need in each."""

from collections import Counter
from collections.abc import Sequence

from mcp_hub_mcp.text import language_of
from mcp_hub_mcp.trust.model import Server

_NAMED_SHARE = 0.05  # of the listings, for a language to be worth a phrase
_MAIN_SHARE = 0.2
_SAMPLE_SIZE = 500
_SAMPLE_CHARS = 200


class Languages:
    """Those of the company's own listings, or of all if it has none: a public registry would drown them out."""

    def __init__(self, servers: Sequence[Server] = ()) -> None:
        servers = [server for server in servers if server.in_house] or servers
        sample = servers[:: len(servers) // _SAMPLE_SIZE + 1]
        counts = Counter(language_of((it.description or it.name)[:_SAMPLE_CHARS]) for it in sample)
        shares = {language: count / len(sample) for language, count in counts.most_common() if language}
        self.names = tuple(language for language, share in shares.items() if share >= _NAMED_SHARE)
        self._main = {language for language, share in shares.items() if share >= _MAIN_SHARE}

    def are_covered_by(self, phrases: Sequence[str]) -> bool:
        """Whether there is a phrase in each main language. If not, finding nothing proves little."""
        return self._main <= set(map(language_of, phrases))
