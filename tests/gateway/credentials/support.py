"""The users, the listing and the site in the tests of credentials."""

from mcp_hub_mcp.trust.model import Server
from tests.support.protected_server import KEYS

ADA, BOB = "token:ada", "token:bob"
ADA_KEY, BOB_KEY = KEYS
WIKI = Server("hub", "Wiki", 7)
SITE = "https://mcp.corp.example"
CALLBACK = SITE + "/connections/oauth/{issuer_hash}/callback"
