"""A real OpenID provider, oidc-provider from npm, whose users have groups. Dynamic registration is off.

issuer = RealIssuer()
issuer.add_site(public_url)
with issuer.running(tmp_path), Product(tmp_path, **issuer.settings_for(public_url)):
    token = issuer.access_token("ada", public_url)    # for MCP calls. In a browser, press the button "ada"
"""

import base64
import hashlib
import json
import secrets
from contextlib import contextmanager

import httpx
import jwt

from tests.clients.network import isolated_environment
from tests.clients.node import node
from tests.clients.programs import HERE, installed_package
from tests.support.product import PATIENCE, eventually, free_port, is_listening, process

USERS = {  # sample data. Access tokens have the groups in their `groups` claim
    "ada": {"name": "Ada", "groups": ["engineering", "mcp-admins"]},
    "bob": {"name": "Bob", "groups": ["people"]},
    "eve": {"name": "Eve", "groups": []},
}
SCOPE = "mcp"
SECRET = "a+secret/of-the-tests-4f1b"  # of every confidential client
_EDITOR, _EDITOR_CALLBACK = "editor", "http://127.0.0.1/callback"


class RealIssuer:
    """Its `url` is known before it runs, so that clients can be added whose redirect URIs depend on it."""

    def __init__(self, users=USERS, **features):
        self._port = free_port()
        self.url, self._users, self._features = f"http://127.0.0.1:{self._port}", users, features
        self._clients, self._keys = [], None
        self.refused_tokens = set()  # that `user_of` no longer takes, as if they had expired
        self.add_client(_EDITOR, _EDITOR_CALLBACK, secret=None)

    def add_client(self, client_id, redirect_uri, secret=SECRET, **metadata):
        authentication = {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
        grants = ["authorization_code", "refresh_token"]
        self._clients.append(
            {"client_id": client_id, "redirect_uris": [redirect_uri], "grant_types": grants}
            | authentication
            | metadata
        )

    def add_site(self, public_url):
        self.add_client("site", f"{public_url}/sign-in/callback")

    def settings_for(self, public_url):
        """The product's, for MCP calls and the company's login."""
        return {
            "MCP_HUB_PUBLIC_URL": public_url,
            "MCP_HUB_OIDC_ISSUER": self.url,
            "MCP_HUB_OIDC_SCOPES": SCOPE,
            "MCP_HUB_OIDC_CLIENT_ID": "site",
            "MCP_HUB_OIDC_CLIENT_SECRET": SECRET,
        }

    @contextmanager
    def running(self, folder):
        installed_package("oidc-provider", "oidc-provider")
        config = {"url": self.url, "users": self._users, "clients": self._clients, "scopes": [SCOPE]}
        file = folder / "issuer.json"
        file.write_text(json.dumps(config | {"features": self._features}), encoding="utf-8")
        with process([node(22), HERE / "real_issuer.mjs", file], env=isolated_environment(folder)) as started:
            eventually(lambda: started.poll() is not None or is_listening(self._port))
            self._keys = jwt.PyJWKSet.from_dict(self._get("/jwks"))
            yield self

    def count(self, event):
        """How often oidc-provider has emitted one of the events that real_issuer.mjs listens for."""
        return self._get("/events").count(event)

    def answer(self, url, user):
        """Where a new browser is sent once `user` has signed in at the authorization `url`."""
        with httpx.Client(trust_env=False, timeout=PATIENCE) as browser:
            while url.startswith(f"{self.url}/"):
                reply = browser.get(url)
                if reply.status_code == 200:
                    reply = browser.post(url, data={"user": user})
                assert reply.is_redirect, reply.text
                url = str(reply.next_request.url)
        return url

    def access_token(self, user, resource):
        """What an MCP client gets when `user` signs in."""
        verifier = secrets.token_urlsafe()
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        common = {"client_id": _EDITOR, "redirect_uri": _EDITOR_CALLBACK, "resource": resource}
        pkce = {"code_challenge": challenge, "code_challenge_method": "S256"}
        url = httpx.URL(f"{self.url}/auth", params=common | pkce | {"response_type": "code", "scope": SCOPE})
        code = httpx.URL(self.answer(str(url), user)).params["code"]
        grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        reply = httpx.post(f"{self.url}/token", data=common | grant, trust_env=False, timeout=PATIENCE)
        return reply.json()["access_token"]

    def claims_of(self, token, resource):
        return jwt.decode(token, self._keys["test"], ["RS256"], audience=resource, issuer=self.url)

    def user_of(self, token, resource):
        """The check that a listed server makes, for `protected_server`."""
        try:
            return None if token in self.refused_tokens else self.claims_of(token, resource)["sub"]
        except jwt.PyJWTError:
            return None

    def _get(self, path):
        return httpx.get(self.url + path, trust_env=False, timeout=PATIENCE).json()
