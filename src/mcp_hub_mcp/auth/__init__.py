"""Who is calling: named tokens, and OIDC access tokens.

This package turns a token into its owner and scopes. `transport.middleware.authentication` finds the token in an
HTTP request, and words the refusals.
"""
