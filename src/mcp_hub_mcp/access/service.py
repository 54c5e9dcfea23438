"""Answers whether a caller may use a tool or the operator's pages, by rules that follow their file."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import lru_cache
from typing import NoReturn, Self

from mcp_hub_mcp.access.identity import LOCAL, Identity, subject_of
from mcp_hub_mcp.access.rules import NO_RULES, Rules, Subjects, Verdict, whom_to_ask
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.trust.decision import label_of
from mcp_hub_mcp.trust.model import Server

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_ADMIN_GROUP_SECONDS = 3600


class ForbiddenError(CallerError):
    """The access rules do not let this caller use a server or a tool. Nothing was sent."""

    outcome = "forbidden"


class Access:
    """The rules of `MCP_HUB_ACCESS_FILE`, and the administrators. A bad file raises here, and so stops start-up."""

    def __init__(self, settings: Settings) -> None:
        self._file = settings.access_file
        self._issuer = settings.oidc_issuer
        is_private = not settings.exposed and not settings.authenticates
        self._admins = frozenset(settings.admins or ([LOCAL] if is_private else []))
        self._outage = Outage(logger, "The earlier access rules stay in force.")
        self._background = Background()
        self._text = ""
        self.rules = NO_RULES
        if self._file:
            from mcp_hub_mcp.access.rules_file import parse_rules, read_text

            self._text = read_text(self._file)
            self.rules = parse_rules(self._text, self._file)

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        if self._file:
            self._background.keep_running("following the access rules", self._follow_file)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()

    @property
    def failure(self) -> ExpectedError | None:
        """Why the file, as it is now, is not in force."""
        return self._outage.failure

    @property
    def named_groups(self) -> frozenset[str]:
        """The groups that a decision can rest on. A browser's session need keep no others."""
        return self.rules.named_groups | {
            it.removeprefix("group:") for it in self._admins if it.startswith("group:")
        }

    def decide(self, caller: Identity, server: Server, tool: str | None = None) -> Verdict:
        """Whether `caller` may use `tool`, or with None any tool of the server."""
        return _verdict(self.rules, self._subjects(caller), server.handle, tool)

    def require(self, caller: Identity, server: Server, tool: str | None = None) -> None:
        """Raises `ForbiddenError` unless `decide` allows it."""
        verdict = self.decide(caller, server, tool)
        if not verdict.is_allowed:
            what = (
                label_of(server)
                if tool is None
                else Message("access.tool_of", tool=tool, server=label_of(server))
            )
            code = "access.groups_unknown" if verdict.reason == "groups_unknown" else "access.forbidden"
            raise ForbiddenError(code, what=what, ask=whom_to_ask(verdict))

    def is_admin(self, caller: Identity) -> bool:
        """Groups count for an hour after the issuer gave them, since it may have taken the caller out of one."""
        if caller.groups_as_of is not None and caller.groups_as_of < time.time() - _ADMIN_GROUP_SECONDS:
            caller = replace(caller, groups=frozenset())
        return bool(self._admins & self._subjects(caller).certain)

    def must_sign_in_again(self, caller: Identity) -> bool:
        """Whether only the age of their sign-in keeps the caller from being an administrator."""
        return not self.is_admin(caller) and self.is_admin(replace(caller, groups_as_of=None))

    async def _follow_file(self) -> NoReturn:
        """Takes up each edit once two reads agree on it, so that a file that is half written never counts."""
        from mcp_hub_mcp.access.rules_file import parse_rules, read_text

        assert self._file
        previous = self._text
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                text = await asyncio.to_thread(read_text, self._file)
                if text == self._text:
                    self._outage.end()
                elif text == previous:
                    self.rules, self._text = await asyncio.to_thread(parse_rules, text, self._file), text
                    self._outage.end()
                    logger.info(
                        "The access rules in %s have changed. Rules: %d.", self._file, self.rules.count
                    )
                previous = text
            except ExpectedError as error:
                self._outage.note(error)

    def _subjects(self, caller: Identity) -> Subjects:
        return _subjects(self.rules, self._issuer, caller.owner, caller.groups)


@lru_cache(maxsize=16_384)
def _verdict(rules: Rules, subjects: Subjects, server: str, tool: str | None) -> Verdict:
    return rules.decide_server(subjects, server) if tool is None else rules.decide(subjects, server, tool)


@lru_cache(maxsize=4096)
def _subjects(rules: Rules, issuer: str | None, owner: str, groups: frozenset[str] | None) -> Subjects:
    return rules.subjects(subject_of(owner, issuer), groups)
