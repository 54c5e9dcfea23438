"""Signing in and out. The sign-in page is also what a browser without a session gets at any other path."""

from starlette.routing import Route

from mcp_hub_mcp.auth import CALLBACK_PATH
from mcp_hub_mcp.transport.middleware.authentication import (
    COMPANY_LOGIN_PATH,
    SIGN_IN_PATH,
    SIGN_OUT_PATH,
)
from mcp_hub_mcp.web.frame import Frame


def routes(frame: Frame) -> list[Route]:
    if not frame.site.settings.authenticates:
        return []
    from mcp_hub_mcp.web.sign_in.handlers import SignInPages

    pages = SignInPages(frame)
    return [
        Route(SIGN_IN_PATH, pages.show),
        Route(SIGN_IN_PATH, pages.sign_in_with_token, methods=["POST"]),
        Route(COMPANY_LOGIN_PATH, pages.start_company_login),
        Route(CALLBACK_PATH, pages.finish_company_login),
        Route(SIGN_OUT_PATH, pages.sign_out, methods=["POST"]),
    ]
