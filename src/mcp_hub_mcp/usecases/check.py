"""Checks a config against the catalog, off the event loop, for the tool and for the site."""

import asyncio
from dataclasses import dataclass, replace
from functools import lru_cache

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.install.checker.checking import check
from mcp_hub_mcp.install.checker.listings import ListingIndex
from mcp_hub_mcp.install.checker.report import Report
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.server_urls import ServerUrls
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases.services import Services

_CHECKS = ThreadPool("checking configs")
_CATALOG_SECONDS = 5  # most faults show without the catalog, so a slow source is not waited out
_KEY_CHARS = 60


@dataclass(frozen=True, slots=True)
class CatalogCheck:
    """A report that is fit to show: it names only approved servers, and the entries' keys are cleaned."""

    report: Report
    compared: bool  # false if the catalog could not be asked
    notices: tuple[Message, ...]


async def check_with_catalog(
    services: Services, text: str, client: Client | None, system: System | None
) -> CatalogCheck:
    view: View | None = None
    try:
        async with asyncio.timeout(_CATALOG_SECONDS):
            view, notices = await services.catalog.browse()
    except ExpectedError as error:
        notices = (Message("result.not_compared", cause=error.message),)
    except TimeoutError:
        notices = (Message("result.not_compared", cause=Message("result.still_loading")),)
    urls = services.server_urls
    report = await _CHECKS.run(lambda: fit_to_show(check(text, client, _listings(view, urls), system)))
    return CatalogCheck(report, compared=view is not None, notices=notices)


def fit_to_show(report: Report) -> Report:
    problems = (replace(problem, server=clean(problem.server, _KEY_CHARS)) for problem in report.problems)
    listed = (
        (clean(key, _KEY_CHARS), server if server and server.approved else None)
        for key, server in report.listed
    )
    return replace(report, problems=tuple(problems), listed=tuple(listed))


@lru_cache(maxsize=1)  # a view never changes
def _listings(view: View | None, urls: ServerUrls | None) -> ListingIndex:
    servers = (*view.everything, *view.withdrawn) if view else ()
    return ListingIndex(servers, urls.prefix, urls.required_url) if view and urls else ListingIndex(servers)
