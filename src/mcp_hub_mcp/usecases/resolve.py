"""The one way to name a server: by its id, or by its name."""

from dataclasses import dataclass

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.trust.model import Server, ServerDetails
from mcp_hub_mcp.usecases.services import Services

MAX_NAME_CHARS = 300

_SUGGESTED_NAMES = 3


@dataclass(frozen=True, slots=True)
class Unapproved:
    """The server exists, but only its status may be shown."""

    id: int | None
    status: str
    notices: tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class Ambiguous:
    """Several approved servers have the name."""

    candidates: list[Server]


def id_or_name(text: str) -> int | str:
    """Reads what a person typed. A long number is a name, as those of Azure API Center are."""
    text = text.strip()
    is_id = text.isascii() and text.isdecimal() and len(text) < 10 and int(text) > 0
    return int(text) if is_id else text


async def resolve(services: Services, wanted: int | str) -> ServerDetails | Unapproved | Ambiguous:
    """The server with this id or name, as its source has it now. Raises `CallerError` if there is none."""
    found = await (services.catalog.by_id(wanted) if isinstance(wanted, int) else _by_name(services, wanted))
    if isinstance(found, ServerDetails) and not found.server.approved:
        return Unapproved(found.server.id, found.server.status, found.notices)
    return found


async def resolve_approved(services: Services, text: str) -> ServerDetails:
    """The one approved server that `text` names. Raises `CallerError` otherwise."""
    found = await resolve(services, id_or_name(text))
    if isinstance(found, Ambiguous):
        raise CallerError("resolve.ambiguous", handles=", ".join(it.handle for it in found.candidates[:5]))
    if isinstance(found, Unapproved):
        raise CallerError("resolve.unapproved", id=found.id, status=found.status)
    return found


async def resolve_ref(services: Services, ref: str) -> Server | None:
    """The approved server of the snapshot that has this `Server.ref`."""
    view, _ = await services.catalog.browse()
    handle = ref.partition(":")[2]
    server_id = id_or_name(handle.partition("@")[0])
    candidates = [view.by_id.get(server_id) if isinstance(server_id, int) else None, *view.named(handle)]
    return next((server for server in candidates if server and server.ref == ref and server.approved), None)


async def _by_name(services: Services, name: str) -> ServerDetails | Ambiguous:
    if not 0 < len(name.strip()) <= MAX_NAME_CHARS:
        raise CallerError("resolve.bad_name", limit=MAX_NAME_CHARS)
    catalog = services.catalog
    await catalog.refresh(may_use_own_search=True)
    named = await _servers_named(services, name)
    if not named:
        if uncopied := await catalog.listings.ask_loading_sources(name.strip()):
            [server] = await catalog.assess([uncopied])
            return ServerDetails(server)
        nearest = [hit.server.name for hit in (await services.index.find(name)).hits[:_SUGGESTED_NAMES]]
        hint = Message("resolve.nearest_names", names=nearest) if nearest else ""
        problem = Message("resolve.unknown_name", name=name, hint=hint)
        raise CallerError("resolve.with_notices", messages=(problem, *catalog.listings.notices()))
    server = named[0]
    if len(named) > 1 and server.approved:
        return Ambiguous(named)
    if server.id is not None:
        return await catalog.by_id(server.id)
    notices = tuple(catalog.listings.mirrors[server.source].notices())
    return ServerDetails(server, notices=notices, changes=catalog.latest_changes(server))


async def _servers_named(services: Services, name: str) -> list[Server]:
    """From the snapshots or, if they lack the name, from the search of a source that has none yet."""
    catalog = services.catalog
    answers = {} if catalog.view.named(name) else await catalog.listings.ask_own_searches([name])
    if not answers:
        catalog.listings.require_data()
    for found in answers.values():
        if named := [listing for listing in found if folded(listing.name) == folded(name)]:
            return await catalog.assess(named)
    return catalog.view.named(name)  # a snapshot may have arrived meanwhile
