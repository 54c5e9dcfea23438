"""The search_mcp_servers tool: a page of the servers that fit a need or a name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar, Self

from pydantic import Field, field_validator
from pydantic_core import from_json

from mcp_hub_mcp.discovery.search.results import PAGE_SIZE, Phrases, SearchResults, ServerHit
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, ServerSummary, footer, more_text, next_offset
from mcp_hub_mcp.trust.view import server_filter
from mcp_hub_mcp.usecases.find import (
    MAX_PHRASE_CHARS,
    MAX_PHRASES,
    MAX_QUERY_CHARS,
    find,
    gateway_states,
    note_search,
    visible_query,
)
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.usecases.visibility import visible_hit

_SUMMARY_CHARS = 150
_WEAK_SUMMARY_CHARS = 100
_GATEWAY_ADVICE = {
    "callable": "Callable now, with nothing installed: see get_server_tools.",
    "needs_credentials": "Callable once the user has connected: get_server_tools gives the link.",
    "not_callable": "Not callable from here: see get_install_config.",
}


class SearchArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"keyword": "query", "q": "query"}

    query: str = Field(
        max_length=MAX_QUERY_CHARS, description="The task in plain words, in any language, or a name"
    )
    phrases: list[str] = Field(
        default_factory=list,
        description="Always give: each need in a few words as a listing would put it, in English and in the user's "
        f"or the catalog's language. Up to {MAX_PHRASES}",
    )
    limit: int | None = Field(None, ge=1, le=1000, description="Default: those that fit, up to 10")
    offset: int = Field(0, ge=0)
    tag: str = Field("", max_length=200)

    @field_validator("query")
    @classmethod
    def _require_visible_text(cls, query: str) -> str:
        if not (query := visible_query(query)):
            raise ValueError(Message("argument.empty_need"))
        return query

    @field_validator("phrases", mode="before")
    @classmethod
    def _accept_a_string(cls, phrases: object) -> object:
        """Some clients send a list as its JSON, and some models give one phrase without a list."""
        if isinstance(phrases, str):
            with suppress(ValueError):
                if isinstance(listed := from_json(phrases), list):
                    return listed
            return [phrases]
        return phrases

    @field_validator("phrases")
    @classmethod
    def _require_a_few_short_ones(cls, phrases: list[str]) -> list[str]:
        if any(len(phrase) > MAX_PHRASE_CHARS for phrase in phrases):
            raise ValueError(f"a phrase may have at most {MAX_PHRASE_CHARS} characters. A few words do best")
        phrases = list(dict.fromkeys(filter(None, (" ".join(visible_query(it).split()) for it in phrases))))
        if len(phrases) > MAX_PHRASES:
            raise ValueError(
                f"there may be at most {MAX_PHRASES}. Search for the other needs in another call"
            )
        return phrases


class MatchedServer(ServerSummary):
    title: str = ""
    matched_tools: tuple[str, ...]
    fits: bool
    gateway: str = ""  # a key of `_GATEWAY_ADVICE`, if the gateway is on

    @classmethod
    def of_hit(cls, hit: ServerHit, gateway: str) -> Self:
        summary_chars = _SUMMARY_CHARS if hit.fits else _WEAK_SUMMARY_CHARS
        return cls.of(
            hit.server,
            summary_chars,
            title=hit.server.title,
            matched_tools=hit.matched_tools,
            fits=hit.fits,
            gateway=gateway,
        )

    def lines_with_tools(self) -> str:
        lines = [self.lines()]
        if self.matched_tools:
            lines.append(f"Matching tools: {inline(', '.join(self.matched_tools))}")
        if self.gateway:
            lines.append(_GATEWAY_ADVICE[self.gateway])
        return "\n  ".join(lines)

    def brief_lines(self) -> str:
        """It still says that a server can be called, since some clients read only the text."""
        lines = [super().brief_lines()]
        if self.gateway and self.gateway != "not_callable":
            lines.append(_GATEWAY_ADVICE[self.gateway])
        return "\n  ".join(lines)


class Matches(Result):
    servers: tuple[MatchedServer, ...]
    nearest_only: bool
    unmet_needs: tuple[str, ...] = ()  # the first phrase of each; the text has them in a notice
    next_offset: int | None
    about: str
    next_fits: bool = Field(False, exclude=True)  # whether the next page starts with a hit that fits

    def render(self) -> str:
        paragraphs = []
        if fitting := [server.lines_with_tools() for server in self.servers if server.fits]:
            paragraphs += ["Best matches first:", "\n".join(fitting)]
        if weak := [server.brief_lines() for server in self.servers if not server.fits]:
            paragraphs += ["Nearest entries:" if self.nearest_only else "Weaker matches:", "\n".join(weak)]
        if not self.servers:
            paragraphs.append("No servers to show.")
        if self.next_offset is not None:
            weaker = f"For weaker matches, call again with offset={self.next_offset}."
            paragraphs.append(more_text(self.next_offset) if self.next_fits else weaker)
        if self.servers:
            paragraphs += footer(self.servers)
        return "\n\n".join(paragraphs)


@tool(
    "Search servers",
    "Find MCP servers in the catalog for a need or a name, best first. Follow with get_mcp_server_details.",
)
async def search_mcp_servers(services: Services, arguments: SearchArguments, caller: Caller) -> Matches:
    found = await find(services, arguments.query, server_filter(tag=arguments.tag), arguments.phrases)
    hits = [visible_hit(services, caller, hit) for hit in _requested_hits(found, arguments)]
    servers = [hit.server for hit in hits]
    ways = await gateway_states(services, servers, caller)
    page = [MatchedServer.of_hit(hit, way) for hit, way in zip(hits, ways, strict=True)]
    notices = (*found.notices, *_verdict(found, arguments))

    def page_of(count: int) -> Matches:
        cut = Message("result.hits_cut", count=count, total=len(found.hits))
        following = next_offset(arguments.offset, count, len(found.hits))
        return Matches(
            servers=tuple(page[:count]),
            nearest_only=found.nearest_only,
            unmet_needs=tuple(phrases[0] for phrases in found.unmet_needs),
            next_offset=following,
            next_fits=following is not None and found.hits[following].fits,
            about=UNTRUSTED,
            notices=(*notices, cut) if count < len(page) else notices,
        )

    result = fit(page_of, len(page))
    note_search(
        services,
        caller.owner,
        arguments.query,
        found,
        hits[: len(result.servers)],
        is_first_page=not arguments.offset,
        is_filtered=bool(arguments.tag),
    )
    return result


def _verdict(found: SearchResults, arguments: SearchArguments) -> Iterator[Message]:
    """What the caller may conclude, or else how to find out. Only phrases can show that the catalog lacks something."""
    languages = " and ".join(found.languages) or "English"
    if found.unmet_needs:
        code = "result.unmet_in_tag" if arguments.tag else "result.unmet"
        yield Message(code, needs=_quoted(found.unmet_needs))
    if found.doubtful_needs:
        yield Message("result.not_found_yet", needs=_quoted(found.doubtful_needs), languages=languages)
    if not arguments.phrases and found.is_unsure:
        ask = Message("result.ask_for_phrases", languages=languages)
        if not found.hits:
            yield Message("result.nothing_matched", ask=ask)
        else:
            yield Message("result.nearest_only" if found.nearest_only else "result.unsure", ask=ask)


def _quoted(needs: Sequence[Phrases]) -> str:
    return ", ".join(f'"{inline(" / ".join(phrases))}"' for phrases in needs)


def _requested_hits(found: SearchResults, arguments: SearchArguments) -> Sequence[ServerHit]:
    if arguments.limit is None and not arguments.offset:
        return found.shortlist
    return found.hits[arguments.offset : arguments.offset + (arguments.limit or PAGE_SIZE)]
