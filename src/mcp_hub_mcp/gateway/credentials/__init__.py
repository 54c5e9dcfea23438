"""Each user's own credentials for listed servers. docs/credentials.md describes them as users see them.

service.py is the way in. values.py says what a listing asks for and fills it in, oauth.py signs a user in at a
server's issuer, and access.py is what the gateway connects with. oauth_steps.py chooses the OAuth client, which
may be one of the operator's from oauth_clients.py. connections.py and oauth_store.py keep the two tables, encrypted
by sealing.py, and rotation.py brings them over to a new key.
"""

from mcp_hub_mcp.gateway.credentials.access import Access, CredentialsNeededError
from mcp_hub_mcp.gateway.credentials.service import Credentials

__all__ = ["Access", "Credentials", "CredentialsNeededError"]
