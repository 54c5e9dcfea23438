"""The values that a remote launch asks its user for: which they are, what they may hold, and where they go."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.launch import PLACEHOLDER, Input, Launch
from mcp_hub_mcp.launch.remote import CREDENTIAL_HEADERS, TRANSPORT_HEADERS, headers_to_send
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import parse_url

MAX_VALUE_CHARS = 8000

_AUTHORIZATION = "Authorization"
_HOST_PART = re.compile(r"[A-Za-z0-9._-]+(:\d{1,5})?")


class BadValueError(CallerError):
    """A value cannot be used. The message names its field, and never repeats it."""


@dataclass(frozen=True, slots=True)
class Field:
    """One value to ask for."""

    name: str
    header: str  # the header that it is sent in, or "" if it is part of the URL
    secret: bool = True
    required: bool = True
    description: str | Message = ""
    position: int = 0  # among the placeholders of that header or the URL

    @property
    def place(self) -> str:
        """The key of its stored value, such as `x-api-key#0`. Its name changes when the server is renamed."""
        return f"{self.header.lower()}#{self.position}"

    @property
    def is_replaced_by_oauth(self) -> bool:
        return self.header.lower() == _AUTHORIZATION.lower()


class Filled(NamedTuple):
    """A launch with a user's values in it."""

    url: str
    headers: dict[str, str]
    secrets: set[str]  # each secret value, in every form in which it is sent


def address_of(launch: Launch) -> str:
    """The address that credentials are bound to: the URL, without the names in its placeholders."""
    return PLACEHOLDER.sub("${}", launch.url)


def fields_of(launch: Launch, *, with_oauth: bool = False) -> list[Field]:
    """What to ask for. With OAuth the Authorization header is not the user's to fill."""
    declared = {item.name: item for item in launch.inputs}
    headers = headers_to_send(launch)
    fields: dict[str, Field] = {}
    # A value that also stands in another place is needed even with OAuth, so Authorization comes last.
    places = sorted(
        [("", launch.url), *headers.items()], key=lambda place: place[0].lower() == "authorization"
    )
    for header, text in places:
        for position, name in enumerate(PLACEHOLDER.findall(text)):
            item = declared.get(name, Input(name))
            fields.setdefault(name, Field(name, header, item.secret, True, item.description, position))

    optional = [*launch.optional, *(Input(name) for name in launch.headers if name not in headers)]
    if not any(field.secret for field in fields.values()) and not any(item.secret for item in optional):
        optional.append(Input(_AUTHORIZATION))  # many a listing does not say that its server wants a token
    taken = {*TRANSPORT_HEADERS, *(name.lower() for name in headers)}
    for item in optional:
        if item.name.lower() not in taken:
            is_secret = item.secret or item.name.lower() in CREDENTIAL_HEADERS
            fields.setdefault(item.name, Field(item.name, item.name, is_secret, False, item.description))
    return [field for field in fields.values() if not (with_oauth and field.is_replaced_by_oauth)]


def checked(launch: Launch, given: Mapping[str, str], *, with_oauth: bool = False) -> dict[str, str]:
    """The values that `launch` asks for, `given` by name, as they are stored: by place. Raises `BadValueError`."""
    in_host = PLACEHOLDER.findall(parse_url(launch.url).host_and_port)
    values = {}
    for field in fields_of(launch, with_oauth=with_oauth):
        value = given.get(field.name, "").strip()
        if not value:
            if field.required:
                raise BadValueError("connection.value_missing", field=field.name)
            continue
        if len(value) > MAX_VALUE_CHARS:
            raise BadValueError("connection.value_too_long", field=field.name, limit=MAX_VALUE_CHARS)
        is_in_header = field.header or any(f"${{{field.name}}}" in text for text in launch.headers.values())
        if is_in_header and not (value.isascii() and value.isprintable()):
            raise BadValueError("connection.value_not_for_a_header", field=field.name)
        if field.name in in_host and not _HOST_PART.fullmatch(value):
            raise BadValueError("connection.value_not_for_a_host", field=field.name)
        if launch.headers.get(field.header, "").lower().startswith("bearer $"):
            value = re.sub(r"(?i)^bearer\s+", "", value)  # pasted together with the word
        values[field.place] = value
    return values


def filled(launch: Launch, stored: Mapping[str, str], *, with_oauth: bool = False) -> Filled | None:
    """`launch` with values that have been `checked`, or None if it asks for one more."""
    fields = fields_of(launch, with_oauth=with_oauth)
    values = {field.name: stored[field.place] for field in fields if field.place in stored}
    if any(field.required and field.name not in values for field in fields):
        return None

    def fill(text: str, *, quoted: bool = False) -> str:
        return PLACEHOLDER.sub(
            lambda match: quote(values[match[1]], "") if quoted else values[match[1]], text
        )

    headers = {
        name: fill(text)
        for name, text in headers_to_send(launch).items()
        if not (with_oauth and name.lower() == "authorization")
    }
    secrets = set()
    for field in fields:
        if not (value := values.get(field.name)):
            continue
        if not field.required:
            needs_scheme = field.is_replaced_by_oauth and " " not in value
            headers[field.header] = f"Bearer {value}" if needs_scheme else value
        if field.secret:
            secrets |= {value, quote(value, "")}
            if field.is_replaced_by_oauth:
                secrets.add(value.split()[-1])

    url = parse_url(launch.url)
    if PLACEHOLDER.search(url.login):  # `user:password@` stands for a header, as it does in a browser
        basic = base64.b64encode(unquote(fill(url.login, quoted=True)).encode()).decode()
        headers.setdefault(_AUTHORIZATION, f"Basic {basic}")
        secrets.add(basic)
    # Values in the host have been checked, and may hold a port. The others are percent-encoded.
    with_host = url._replace(login="", host=fill(url.host), port=fill(url.port))
    return Filled(fill(str(with_host), quoted=True), headers, secrets)
