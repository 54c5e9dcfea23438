"""Who is calling: named tokens, and OIDC access tokens."""
