"""The short name by which a listing goes in a client's config."""

import re
from collections.abc import Iterator

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.urls import parse_url

_WORD = re.compile(r"[a-z0-9_]+")
_GENERIC = re.compile(r"mcp|server")
_GENERIC_SEGMENT = re.compile(r"sse|api|v\d+|messages?|stream(?:able)?|http")
_SERVICE = re.compile(r"(?:mcp\.|www\.|api\.)?+([a-z][\w-]*)\.(?!(?:com?|or|ne|go|ac)\.\w\w$)[\w-]+\.")


def slug_of(listing: Listing) -> str:
    """Latin letters, digits, - and _, as every client accepts them. Empty if the listing gives none that tell."""
    return next(
        (
            slug
            for slug in map(slug_for, _candidates(listing))
            if _GENERIC.sub("", slug).strip("0123456789_-")
        ),
        "",
    )


def slug_for(text: str) -> str:
    return "-".join(_WORD.findall(text.lower()))[:40].rstrip("-")


def _candidates(listing: Listing) -> Iterator[str]:
    yield listing.short_name.partition("(")[0] or listing.short_name
    yield from reversed(listing.namespace.split("."))
    yield from (launch.label for launch in listing.launches if launch.has_own_label)
    for url in (parse_url(launch.url) for launch in listing.launches if "${" not in launch.url):
        # `payslip` for mcp.example.com/payslip/mcp and for payslip.example.com, and never the company's domain.
        yield from (segment for segment in url.path.split("/") if not _GENERIC_SEGMENT.fullmatch(segment))
        if service := _SERVICE.match(url.hostname):
            yield service[1]
