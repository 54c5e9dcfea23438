"""The access rules, and the one function that decides by them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from mcp_hub_mcp.access.identity import EVERYONE
from mcp_hub_mcp.messages import Message

ANY = "*"

_NO_TOOL = "\0"  # a name that only the pattern * matches


@dataclass(frozen=True, slots=True)
class Rule:
    """One `[[rule]]` of the file. `servers` are ids and registry names, and tools are given as shell patterns.

    A registry name is matched in any case, as it is when a caller asks for it.
    """

    line: int
    servers: frozenset[str]
    tools: tuple[str, ...] = (ANY,)
    allow: frozenset[str] | None = None  # an empty one lets nobody in
    deny: frozenset[str] = frozenset()
    read_only: tuple[str, ...] = ()
    contact: str = ""

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


class Subjects(NamedTuple):
    """Every name that a caller goes by, and those that they may go by if their token's groups are unknown."""

    certain: frozenset[str]
    possible: frozenset[str]


class Verdict(NamedTuple):
    """What the rules decide. `rule` is the one that decided, and is None for the default."""

    reason: Literal["allowed", "denied", "groups_unknown", "not_allowed", "default_allow", "default_deny"]
    rule: Rule | None = None
    contact: str = ""  # whom to ask, after a refusal

    @property
    def is_allowed(self) -> bool:
        return self.reason in ("allowed", "default_allow")


def whom_to_ask(verdict: Verdict) -> Message:
    return (
        Message("approval.ask", contact=verdict.contact)
        if verdict.contact
        else Message("approval.ask_the_operator")
    )


class Rules:
    """The rules of one reading of the file. `groups` maps each group that it defines to its members."""

    def __init__(
        self, *, allows_by_default: bool, groups: Mapping[str, frozenset[str]], rules: Sequence[Rule]
    ) -> None:
        self.count = len(rules)
        self._default = Verdict("default_allow" if allows_by_default else "default_deny")
        self._groups = {f"group:{name}": members for name, members in groups.items()}
        self.named_subjects = named = {
            it for rule in rules for it in (*(rule.allow or ()), *rule.deny)
        }.union(*groups.values())
        self.named_groups = frozenset(it.removeprefix("group:") for it in named if it.startswith("group:"))
        by_server: defaultdict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            for server in rule.servers:
                by_server[server.lower()].append(rule)
        self._for_any = by_server.pop(ANY, [])
        self._restricted: dict[str, bool] = {}
        self._by_server = {
            server: sorted({*own, *self._for_any}, key=lambda rule: rule.line)
            for server, own in by_server.items()
        }

    def subjects(self, subject: str, groups: frozenset[str] | None) -> Subjects:
        """The names of a caller who is `subject`, and whose token has `groups`."""
        certain = self._with_groups({EVERYONE, subject, *(f"group:{name}" for name in groups or ())})
        if groups is not None:
            return Subjects(certain, certain)
        return Subjects(
            certain, self._with_groups({*certain, *(f"group:{name}" for name in self.named_groups)})
        )

    def decide(self, caller: Subjects, server: str, tool: str) -> Verdict:
        """A deny that names the caller wins. Otherwise one allow must name them, if any covers the tool."""
        covering = [rule for rule in self._rules_of(server) if rule.covers(tool)]
        allowing = [rule for rule in covering if rule.allow is not None]
        if rule := next((it for it in covering if it.deny & caller.certain), None):
            verdict = Verdict("denied", rule)
        elif rule := next((it for it in covering if it.deny & caller.possible), None):
            verdict = Verdict("groups_unknown", rule)
        elif rule := next((it for it in allowing if it.allow and it.allow & caller.certain), None):
            return Verdict("allowed", rule)
        elif rule := next((it for it in allowing if it.allow and it.allow & caller.possible), None):
            verdict = Verdict("groups_unknown", rule)
        else:
            verdict = Verdict("not_allowed", allowing[0]) if allowing else self._default
        if verdict.is_allowed:
            return verdict
        contacts = (
            it.contact for it in (verdict.rule, *covering, *self._rules_of(server)) if it and it.contact
        )
        return verdict._replace(contact=next(contacts, ""))

    def decide_server(self, caller: Subjects, server: str) -> Verdict:
        """Whether the caller may use any tool that the server could have. Each call is still decided by its own."""
        refusal = self.decide(caller, server, _NO_TOOL)
        if refusal.is_allowed:
            return refusal
        verdicts = (self.decide(caller, server, tool) for tool in self._sample_tools(server))
        return next((verdict for verdict in verdicts if verdict.is_allowed), refusal)

    def restricts(self, server: str) -> bool:
        """Whether there is a caller, and a tool of this server, that the rules refuse."""
        key = (
            server if server.lower() in self._by_server else ANY
        )  # those that no rule names share one answer
        if key not in self._restricted:
            self._restricted[key] = self._refuses_someone(key)
        return self._restricted[key]

    def _refuses_someone(self, server: str) -> bool:
        stranger = Subjects(frozenset([EVERYONE]), frozenset([EVERYONE]))
        if any(rule.deny for rule in self._rules_of(server)):
            return True
        return not all(
            self.decide(stranger, server, it).is_allowed for it in (_NO_TOOL, *self._sample_tools(server))
        )

    def counts_as_read_only(self, server: str, tool: str) -> bool:
        return any(
            fnmatchcase(tool, pattern) for rule in self._rules_of(server) for pattern in rule.read_only
        )

    def _rules_of(self, server: str) -> Sequence[Rule]:
        return self._by_server.get(server.lower(), self._for_any)

    def _sample_tools(self, server: str) -> set[str]:
        """A name for each pattern of the server's rules. A pattern matches its own text, as `get_*` does."""
        return {pattern for rule in self._rules_of(server) for pattern in rule.tools}

    def _with_groups(self, names: set[str]) -> frozenset[str]:
        """`names`, and the file's groups that have one of them, also by way of another group."""
        while more := {group for group, members in self._groups.items() if members & names} - names:
            names |= more
        return frozenset(names)


NO_RULES = Rules(allows_by_default=True, groups={}, rules=())
