"""The `revoke` command."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.cli.common import log_errors_only, operator, print_notices, settings_for_command
from mcp_hub_mcp.errors import CallerError, ExpectedError, OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import import_sdk

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.revoke import Accounts


def revoke(
    user: Annotated[
        str, typer.Argument(metavar="USER", help="token:NAME, user:SUBJECT, or a name that `audit` shows.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed outside a terminal.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let them in again.")] = False,
) -> None:
    """Refuse a person on every replica, end their sessions, and delete their credentials."""
    import asyncio

    from mcp_hub_mcp.app import Setup, open_accounts

    settings = settings_for_command()
    log_errors_only(settings)
    import_sdk()

    async def run() -> None:
        async with open_accounts(Setup(settings, role="read")) as accounts:
            await _revoke(accounts, user, yes=yes, undo=undo)

    asyncio.run(run())


async def _revoke(accounts: "Accounts", user: str, *, yes: bool, undo: bool) -> None:
    from mcp_hub_mcp.trust.launch_changes import with_escapes

    person = await accounts.find(user)
    subject, store = with_escapes(person.subject), accounts.store.location
    if undo and not person.is_revoked:
        raise CallerError("revoke.not_revoked", subject=subject, store=store)
    if not undo and not person.is_known:
        print_notices([Message("revoke.no_trace", subject=subject, store=store)])
    if not yes and not sys.stdin.isatty():
        raise CallerError("revoke.needs_yes", subject=subject)
    if not yes and not typer.confirm(
        str(Message("revoke.ask_undo" if undo else "revoke.ask", subject=subject))
    ):
        raise CallerError("revoke.declined")

    if undo:
        await accounts.reinstate(person, operator())
        print(Message("revoke.reinstated", subject=subject))
        return
    await accounts.revoke(person, operator())
    print(Message("revoke.revoked", subject=subject, store=store), flush=True)
    try:
        count, notices = await accounts.erase(person, operator())
    except ExpectedError as error:
        raise OperatorError("revoke.not_erased", cause=error.message) from None
    print(Message("revoke.erased", count=count), flush=True)
    print_notices(notices)
