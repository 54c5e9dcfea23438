"""The values that a remote launch asks its user for: which they are, what they may hold, and where they go."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.gateway.credentials.hiding import LONG_CHARS
from mcp_hub_mcp.launch import PLACEHOLDER, Input, Launch
from mcp_hub_mcp.launch.remote import CREDENTIAL_HEADERS, TRANSPORT_HEADERS, headers_to_send
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import Kind, asks_for_a_secret, classify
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
    label: str = ""  # what the listing calls it
    pattern: str = "…"  # that header's value or the URL, with "…" where this value goes
    is_in_host: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it asks for no secret. A bare `${USERNAME}` in a header is `secret` only for want of knowing."""
        if not self.secret:
            return True
        is_guess = self.required and self.header == self.label and not self.description
        return is_guess and not asks_for_a_secret(self.header) and not asks_for_a_secret(self.name)

    def may_show(self, value: str) -> bool:
        """Whether a form may show this value again, and a result may repeat it."""
        if not self.is_plain:
            return False
        return not (self.secret and value and classify(self.label, value) in (Kind.SECRET, Kind.UNKNOWN))

    @property
    def scheme(self) -> str:
        """The word that the listing puts before the value, such as `Bearer`, or ""."""
        found = re.fullmatch(r"([A-Za-z-]+) …", self.pattern)
        return found[1] if found and self.header else ""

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
    secrets: set[str]  # the values to hide in what the server says


def address_of(launch: Launch) -> str:
    """The address that credentials are bound to: the URL, without the names in its placeholders."""
    return PLACEHOLDER.sub("${}", launch.url)


def fields_of(launch: Launch, *, with_oauth: bool = False) -> list[Field]:
    """What to ask for. With OAuth the Authorization header is not the user's to fill."""
    declared = {item.name: item for item in launch.inputs}
    headers = headers_to_send(launch)
    in_host = PLACEHOLDER.findall(parse_url(launch.url).host_and_port)
    fields: dict[str, Field] = {}
    # A value that also stands in another place is needed even with OAuth, so Authorization comes last.
    places = sorted(
        [("", launch.url), *headers.items()], key=lambda place: place[0].lower() == "authorization"
    )
    for header, text in places:
        for position, name in enumerate(PLACEHOLDER.findall(text)):
            item = declared.get(name, Input(name))
            label, pattern = _label(name, header, text), _pattern(name, text)
            fields.setdefault(
                name,
                Field(
                    name,
                    header,
                    item.secret,
                    True,
                    item.description,
                    position,
                    label,
                    pattern,
                    name in in_host,
                ),
            )

    optional = [*launch.optional, *(Input(name) for name in launch.headers if name not in headers)]
    if all(field.is_plain for field in fields.values()) and not any(item.secret for item in optional):
        optional.append(Input(_AUTHORIZATION))  # many a listing does not say that its server wants a token
    taken = {*TRANSPORT_HEADERS, *(name.lower() for name in headers)}
    for item in optional:
        if item.name.lower() not in taken:
            is_secret = item.secret or item.name.lower() in CREDENTIAL_HEADERS
            field = Field(item.name, item.name, is_secret, False, item.description, label=item.name)
            fields.setdefault(item.name, field)
    return [field for field in fields.values() if not (with_oauth and field.is_replaced_by_oauth)]


def checked(launch: Launch, given: Mapping[str, str], *, with_oauth: bool = False) -> dict[str, str]:
    """The values that `launch` asks for, `given` by name, as they are stored: by place. Raises `BadValueError`."""
    values = {}
    for field in fields_of(launch, with_oauth=with_oauth):
        value = given.get(field.name, "").strip()
        if not value:
            if field.required:
                raise BadValueError("connection.value_missing", field=field.label)
            continue
        if len(value) > MAX_VALUE_CHARS:
            raise BadValueError("connection.value_too_long", field=field.label, limit=MAX_VALUE_CHARS)
        is_in_header = field.header or any(f"${{{field.name}}}" in text for text in launch.headers.values())
        if is_in_header and not (value.isascii() and value.isprintable()):
            raise BadValueError("connection.value_not_for_a_header", field=field.label)
        if field.is_in_host and not _HOST_PART.fullmatch(value):
            raise BadValueError("connection.value_not_for_a_host", field=field.label)
        if field.scheme:
            value = re.sub(rf"(?i)^{field.scheme}\s+", "", value)  # pasted together with the word
        if field.scheme.lower() == "basic" and ":" in value:  # so it is not base64 yet
            value = base64.b64encode(value.encode()).decode()
        values[field.place] = value
    return values


def with_saved(
    launch: Launch, given: Mapping[str, str], saved: Mapping[str, str], cleared: Collection[str] = ()
) -> dict[str, str]:
    """The values of a form, by name, with those of the `saved` ones that it does not replace and has not `cleared`.

    The form shows a plain value, so an empty one was erased. It never shows a secret, so an empty one is kept,
    unless it would now go to another host.
    """
    fields = [field for field in fields_of(launch) if field.place in saved]
    kept = {
        field.name: saved[field.place]
        for field in fields
        if field.name not in cleared
        and (field.name not in given or not (field.may_show(saved[field.place]) or given[field.name].strip()))
    }
    values = {**given, **kept}
    if any(it.is_in_host and values.get(it.name, "").strip() != saved[it.place] for it in fields):
        return dict(given)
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
        if not field.may_show(value):
            secrets.update([value, *_secrets_within(field, value)])

    url = parse_url(launch.url)
    if PLACEHOLDER.search(url.login):  # `user:password@` stands for a header, as it does in a browser
        basic = base64.b64encode(unquote(fill(url.login, quoted=True)).encode()).decode()
        headers.setdefault(_AUTHORIZATION, f"Basic {basic}")
        secrets.add(basic)
    # Values in the host have been checked, and may hold a port. The others are percent-encoded.
    with_host = url._replace(login="", host=fill(url.host), port=fill(url.port))
    return Filled(fill(str(with_host), quoted=True), headers, secrets)


def _secrets_within(field: Field, value: str) -> Iterator[str]:
    """The parts of a secret that a server takes out of it, and so may repeat on their own."""
    if field.header.lower() == "cookie":
        parts = (cookie.partition("=")[2].strip(' "') for cookie in value.split(";"))
        yield from (part for part in parts if len(part) >= LONG_CHARS)  # a short one is a setting
    scheme, _, token = f"{field.scheme} {value}".strip().rpartition(" ")
    if field.is_replaced_by_oauth or scheme.lower() in ("bearer", "basic"):
        yield token
    if scheme.lower() == "basic":
        with suppress(ValueError):
            name, _, password = base64.b64decode(token).decode().partition(":")
            yield password or name  # some servers take a key as the name


def _label(name: str, header: str, text: str) -> str:
    """The listing's own word for the placeholder `name` in `text`: its header, its query parameter or its variable."""
    if header and header.lower() not in CREDENTIAL_HEADERS and len(PLACEHOLDER.findall(text)) == 1:
        return header
    if parameter := re.search(rf"[?&]([^?&=$]+)=\$\{{{re.escape(name)}\}}(?:&|$)", text):
        return parameter[1]
    # Less the server's prefix, which only a config's variable needs.
    return name.rpartition("_MCP_")[2] or name


def _pattern(name: str, text: str) -> str:
    return PLACEHOLDER.sub(lambda found: "…" if found[1] == name else f"<{_label(found[1], '', '')}>", text)
