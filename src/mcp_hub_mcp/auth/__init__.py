"""Who is calling: named tokens, OIDC access tokens, and browsers' sessions.

This package turns a token or a cookie into its owner and scopes, and login.py signs a browser in at the OIDC issuer.
`transport.middleware.authentication` finds them in an HTTP request and words the refusals, and `web.sign_in` has
the pages.
"""

CALLBACK_PATH = "/sign-in/callback"  # where the issuer sends browsers back. Operators register it there
