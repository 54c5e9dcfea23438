"""Reads a posted form, within limits."""

from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.transport.middleware.body_limit import read_body
from mcp_hub_mcp.transport.refusal import Refusal

_MAX_FIELDS = 200
_PARSING = ThreadPool("reading forms")


async def read_form(request: Request, max_kib: int = 64) -> ImmutableMultiDict[str, str]:
    """The fields of a URL-encoded form. `request.form()` would also take uploads, and wait for ever."""
    body = await read_body(request.scope, request.receive)
    if len(body) > max_kib * 1024 or body.count(b"&") >= _MAX_FIELDS:
        raise Refusal(413, Message("site.form_too_large", size=max_kib))
    return ImmutableMultiDict(
        await _PARSING.run(parse_qsl, body.decode(errors="replace"), keep_blank_values=True)
    )
