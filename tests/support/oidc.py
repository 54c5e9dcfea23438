"""An OIDC issuer: discovery, published keys that a test can rotate, and tokens signed with them."""

import time
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.responses import JSONResponse, Response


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
