"""An OIDC issuer: discovery, published keys that a test can rotate, and tokens signed with them."""

import base64
import hashlib
import html
import time
from urllib.parse import parse_qsl, urlencode
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response


class Key:
    def __init__(self, algorithm="ES256"):
        self.id, self.algorithm = uuid4().hex, algorithm
        is_rsa = algorithm == "RS256"
        self.private = (
            rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
        )

    @property
    def published(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.private.public_key(), as_dict=True)
        return public | {"kid": self.id, "use": "sig"}


class Issuer:
    """An ASGI app. Whoever serves it sets `url`."""

    def __init__(self, audience):
        self.audience, self.url = audience, ""
        self.keys = [Key("RS256"), Key()]
        self.key_fetches, self.down = 0, False
        self.metadata_path, self.metadata = "/.well-known/openid-configuration", {}
        self.elsewhere = Response(status_code=404)  # the answer at any other path

    def token(self, key=None, /, **changes):
        """A claim given as None is left out."""
        key = key or self.keys[0]
        claims = {"iss": self.url, "aud": self.audience, "sub": "ada", "scope": "openid mcp"}
        claims |= {"exp": int(time.time()) + 600, "jti": uuid4().hex} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key.private, key.algorithm, {"kid": key.id})

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        if self.down:
            reply = Response(status_code=503)
        elif scope["path"] == self.metadata_path:
            reply = JSONResponse({"issuer": self.url, "jwks_uri": f"{self.url}/keys"} | self.metadata)
        elif scope["path"].endswith("/keys"):
            self.key_fetches += 1
            reply = JSONResponse({"keys": [key.published for key in self.keys]})
        else:
            reply = self.elsewhere
        await reply(scope, receive, send)


class LoginIssuer(Issuer):
    """An issuer that people sign in at: the code flow with PKCE, registration, refresh and revocation.

    Its page has a button for each person. Like Okta's, its ID tokens have another `sub` than its access tokens.
    A test spoils its answers through `id_claims`, `access_claims` and `token_reply`.
    """

    def __init__(self, audience="", clients=None):
        super().__init__(audience)
        self.clients = dict(clients or {})  # each client's secret, or None for a public one
        self.id_claims, self.access_claims, self.token_reply = {}, {}, {}
        self.access_tokens = {}  # the grant behind each one that is still good
        self.authorizations, self.refreshes, self.revoked = [], 0, []
        self.registrations, self.registration_reply = [], None  # a reply, if one is to be refused
        self.token_requests = []
        self.client_authentication = None  # in the latest request for tokens
        self._codes, self._refresh_tokens = {}, {}

    def user_of(self, access_token, resource):
        return self.access_tokens.get(access_token, {}).get("user")

    def revoke_all(self):
        self.access_tokens.clear()
        self._refresh_tokens.clear()

    def answer(self, url, user):
        """Where a browser is sent once `user` has signed in at the authorization `url`. None declines."""
        asked = dict(parse_qsl(url.partition("?")[2]))
        assert asked["client_id"] in self.clients
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        self.authorizations.append(asked)
        self._codes[code := uuid4().hex] = asked | {"user": user}
        outcome = {"code": code} if user else {"error": "access_denied"}
        return f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state'], 'iss': self.url})}"

    async def __call__(self, scope, receive, send):
        handlers = {
            self.metadata_path: self._describe,
            "/authorize": self._authorize,
            "/token": self._token,
            "/register": self._register,
            "/revoke": self._revoke,
        }
        if scope["type"] == "http" and not self.down and scope["path"] in handlers:
            reply = await handlers[scope["path"]](Request(scope, receive))
            await reply(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    async def _describe(self, request):
        metadata = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "revocation_endpoint": f"{self.url}/revoke",
            "scopes_supported": ["openid", "profile", "mcp"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic", "none"],
        }
        return JSONResponse(metadata | self.metadata)

    async def _authorize(self, request):
        if request.method == "POST":
            return RedirectResponse(self.answer(str(request.url), (await _form(request)).get("user")), 303)
        buttons = "".join(f'<button name="user" value="{user}">{user}</button>' for user in ("ada", "bob"))
        action = html.escape(str(request.url))
        return HTMLResponse(f'<form method="post" action="{action}">{buttons}<button>Cancel</button></form>')

    async def _register(self, request):
        if self.registration_reply:
            return self.registration_reply
        self.registrations.append(await request.json())
        self.clients[client_id := uuid4().hex] = None
        return JSONResponse(await request.json() | {"client_id": client_id}, 201)

    async def _revoke(self, request):
        token = (await _form(request))["token"]
        self.revoked.append(token)
        self._refresh_tokens.pop(token, None)
        return Response()

    async def _token(self, request):
        form = await _form(request)
        self.token_requests.append(form)
        client_id, secret = form.get("client_id"), form.get("client_secret")
        self.client_authentication = "client_secret_post" if secret else "none"
        if basic := request.headers.get("authorization"):
            self.client_authentication = "client_secret_basic"
            client_id, secret = base64.b64decode(basic.split()[1]).decode().split(":")
        if client_id not in self.clients or self.clients[client_id] != secret:
            return JSONResponse({"error": "invalid_client"}, 401)
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            grant = self._refresh_tokens.pop(form["refresh_token"], None)  # each works once
        else:
            grant = self._codes.pop(form["code"], None)
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
            if grant and proof != (grant["code_challenge"], grant["redirect_uri"]):
                grant = None
        if not grant or grant["client_id"] != client_id:
            return JSONResponse({"error": "invalid_grant"}, 400)
        return JSONResponse(self._tokens_for(grant) | self.token_reply)

    def _tokens_for(self, grant):
        user, key = grant["user"], self.keys[1]
        access = {"sub": user, "aud": grant.get("resource"), "scope": grant.get("scope")}
        identity = {
            "sub": f"00u-{user}",
            "aud": grant["client_id"],
            "nonce": grant.get("nonce"),
            "scope": None,
        }
        tokens = {
            "access_token": self.token(key, **access | self.access_claims),
            "id_token": self.token(key, **identity | {"name": user.title()} | self.id_claims),
            "refresh_token": uuid4().hex,
        }
        self.access_tokens[tokens["access_token"]] = self._refresh_tokens[tokens["refresh_token"]] = grant
        return tokens | {"token_type": "Bearer", "expires_in": 600}


async def _form(request):
    return dict(parse_qsl((await request.body()).decode()))
