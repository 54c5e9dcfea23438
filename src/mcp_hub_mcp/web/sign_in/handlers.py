"""The sign-in page, and the handlers that start and end a session."""

import hashlib
import time

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp import NAME
from mcp_hub_mcp.access.admission import SESSION_SECONDS
from mcp_hub_mcp.access.identity import STRANGER, Identity
from mcp_hub_mcp.auth.errors import IssuerUnreachableError, LoginError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.metrics import REFUSALS
from mcp_hub_mcp.transport.asgi import is_authenticated
from mcp_hub_mcp.transport.cookies import SESSION_COOKIE, Cookie
from mcp_hub_mcp.transport.middleware.authentication import (
    COMPANY_LOGIN_PATH,
    SIGN_IN_PATH,
    asks_for_a_page,
    session_of,
)
from mcp_hub_mcp.transport.middleware.paths import is_mcp_path
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sign_in.destination import destination_of
from mcp_hub_mcp.web.sign_in.forms import FORGED, ForgedFormError, checked_form, render_form

# Each sign-in under way has a cookie that starts so, since several tabs may each be at the issuer.
_ATTEMPT_COOKIES = Cookie("mcp_hub_login")
_MAX_ATTEMPT_BYTES = 5000  # of all of them, as many proxies refuse a Cookie header of 8 KiB

# By the `problem` parameter, so that no link can put words of its own on the page.
_PROBLEMS = {
    "expired": Message("sign_in.expired"),
    "declined": Message("sign_in.declined"),
    "not_allowed": Message("sign_in.not_allowed"),
    "unreachable": Message("sign_in.unreachable"),
    "misconfigured": Message("sign_in.misconfigured"),
    "revoked": Message("sign_in.revoked"),
    "too_old": Message("sign_in.too_old"),  # for a page that needs a recent sign-in
}
_BAD_TOKEN = Message("sign_in.bad_token")


class SignInPages:
    """The handlers of the sign-in routes."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._settings = frame.site.settings
        self._authenticator = frame.site.authenticator
        assert self._authenticator.admission
        self._admission = self._authenticator.admission

    async def show(self, request: Request) -> Response:
        if is_authenticated(request.scope) and request.query_params.get("problem") != "too_old":
            return self._go_to(destination_of(request))
        if request.scope.get("asked_method") == "POST":
            return self._form(request, 200, Message("sign_in.session_ended"))
        if "asked_path" in request.scope or asks_for_a_page(request.scope):
            return self._form(request, 200, _PROBLEMS.get(request.query_params.get("problem", "")))
        # Some HTTP libraries send a password only once they are asked. A browser would open its own prompt.
        return self._refusal(request, None, f'Basic realm="{NAME}", charset="UTF-8"')

    async def sign_in_with_token(self, request: Request) -> Response:
        try:
            form = await checked_form(request, self._settings)
        except ForgedFormError:
            if session_of(request.scope):  # this form was open while another tab signed in
                return self._go_to(destination_of(request))
            return self._form(request, 403, FORGED)
        token = form.get("token", "").strip()
        if token.lower().startswith("bearer "):
            token = token[len("bearer ") :].strip()

        authenticator = self._authenticator
        try:
            access = await authenticator.verify_token(token) if token else None
        except IssuerUnreachableError:
            return self._form(request, 503, _PROBLEMS["unreachable"])
        if access is None or (access.expires_at and access.expires_at <= time.time()):
            self._admission.note_refusal(STRANGER, "bad_token")
            return self._refusal(request, _BAD_TOKEN, 'Bearer error="invalid_token"')
        identity = access.identity
        if not set(self._settings.oidc_scopes) <= set(access.scopes):
            self._admission.note_refusal(identity, "not_allowed")
            return self._form(request, 403, _PROBLEMS["not_allowed"])
        if not self._admission.admits(identity):
            return self._form(request, 403, _PROBLEMS["revoked"])
        name = identity.name or identity.owner.rpartition(":")[2]
        cookie = authenticator.sessions.start(identity, name, token=token, expires_at=access.expires_at)
        if cookie is None:
            return self._form(request, 503, _PROBLEMS["misconfigured"])
        return self._signed_in(request, identity, cookie, destination_of(request))

    async def start_company_login(self, request: Request) -> Response:
        destination = destination_of(request)
        login = self._authenticator.login
        if login is None:
            return self._back_to_form("misconfigured", destination)
        try:
            url, cookie = await login.start(destination, asks_who="signed_out" in request.query_params)
        except LoginError as error:
            return self._back_to_form(error.failure, destination)
        response = self._frame.redirect(url)
        attempt = login.attempt_in(cookie)
        assert attempt
        _cookie_for(attempt.state).set(request, response, self._settings, cookie, None)
        room = _MAX_ATTEMPT_BYTES - len(cookie)
        for earlier, value in reversed(_ATTEMPT_COOKIES.variants(request, self._settings).items()):
            room -= len(earlier.name) + len(value)
            if room < 0:
                earlier.delete(request, response, self._settings)
        return response

    async def finish_company_login(self, request: Request) -> Response:
        authenticator = self._authenticator
        login = authenticator.login
        attempt_cookie = _cookie_for(request.query_params.get("state", ""))
        attempt = login and login.attempt_in(attempt_cookie.read(request, self._settings))
        if not login or not attempt:
            return self._back_to_form("expired", "/")
        try:
            identity, name = await login.finish(attempt, request.query_params)
        except LoginError as error:
            self._admission.note_refusal(error.who, error.failure)
            return self._back_to_form(error.failure, attempt.destination)
        if not self._admission.admits(identity):
            return self._back_to_form("revoked", attempt.destination)
        cookie = authenticator.sessions.start(identity, name)
        assert cookie  # there is a login only if there is a key
        response = self._signed_in(request, identity, cookie, attempt.destination)
        attempt_cookie.delete(request, response, self._settings)
        return response

    async def sign_out(self, request: Request) -> Response:
        destination = destination_of(request)  # for someone who signs out to change account
        way_back = "" if destination == "/" else destination
        response = self._frame.redirect(self._frame.link(SIGN_IN_PATH, signed_out="yes", next=way_back))
        # Another site's form comes without our cookie, and must not get it deleted.
        if session := session_of(request.scope):
            await checked_form(request, self._settings)
            await self._admission.sign_out(session.identity, session.csrf_token)
            SESSION_COOKIE.delete(request, response, self._settings)
        return response

    def _form(self, request: Request, status: int, problem: Message | None) -> Response:
        destination = destination_of(request)
        has_signed_out = "signed_out" in request.query_params
        way_back = "" if destination == "/" else destination
        return render_form(
            self._frame,
            request,
            "sign_in/form.html",
            status,
            problem=problem,
            has_signed_out=has_signed_out,
            is_mcp_address=is_mcp_path(request.scope.get("asked_path", "")),
            login_url=self._login_url(way_back, has_signed_out),
            is_about_token=request.method == "POST",
            destination=way_back,
        )

    def _login_url(self, destination: str, has_signed_out: bool) -> str:
        """Where the company's login starts, or "" if there is none.

        That is under the public host name even if the site was opened under another, because the issuer sends the
        browser back there, and it must bring the attempt's cookie.
        """
        if self._authenticator.login is None:
            return ""
        origin = str(self._settings.public_url).removesuffix(self._settings.prefix)
        signed_out = "yes" if has_signed_out else ""
        return origin + self._frame.link(COMPANY_LOGIN_PATH, next=destination, signed_out=signed_out)

    def _refusal(self, request: Request, problem: Message | None, challenge: str) -> Response:
        REFUSALS.labels(401).inc()
        response = self._form(request, 401, problem)
        response.headers["www-authenticate"] = challenge
        return response

    def _signed_in(self, request: Request, identity: Identity, cookie: str, destination: str) -> Response:
        response = self._go_to(destination)
        SESSION_COOKIE.set(request, response, self._settings, cookie, SESSION_SECONDS)
        self._admission.note_sign_in(identity)
        return response

    def _go_to(self, destination: str) -> Response:
        return self._frame.redirect(self._settings.prefix + destination)

    def _back_to_form(self, problem: str, destination: str) -> Response:
        return self._frame.redirect(self._frame.link(SIGN_IN_PATH, problem=problem, next=destination))


def _cookie_for(state: str) -> Cookie:
    """The cookie of the attempt that has this `state`."""
    return Cookie(f"{_ATTEMPT_COOKIES.name}_{hashlib.sha256(state.encode()).hexdigest()[:12]}")
