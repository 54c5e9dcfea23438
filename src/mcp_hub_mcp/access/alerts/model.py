"""What needs the operator, and which of that is news."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from mcp_hub_mcp.messages import Message

Kind = Literal[
    "approval_waiting",
    "server_down",
    "secret_in_listing",
    "source_failing",
    "store_failing",
    "access_file_bad",
]

_MAX_ONE_BY_ONE = 10  # more news of one kind at once, as at the first start, is told in one message
_MAX_NAMED = 20
_MAX_NAME_CHARS = 60
_BEGAN = {
    "approval_waiting": "alert.approval_waiting",
    "server_down": "alert.server_down",
    "secret_in_listing": "alert.secret_in_listing",
    "source_failing": "alert.source_failing",
    "store_failing": "alert.store_failing",
    "access_file_bad": "alert.access_file_bad",
}
_ENDED = {
    "server_down": "alert.server_back",
    "source_failing": "alert.source_back",
    "store_failing": "alert.store_back",
    "access_file_bad": "alert.access_file_good",
}


class Alert(NamedTuple):
    """One thing that needs the operator. `subject` is a server's `ref` or a source's name, if it has either."""

    kind: Kind
    subject: str = ""
    name: str = ""  # a publisher's text
    server_id: int | None = None
    since: datetime | None = None
    parts: frozenset[str] = frozenset()  # a further one is news, as when one more tool is held

    @property
    def key(self) -> str:
        return f"{self.kind} {self.subject}"


class Findings(NamedTuple):
    """What one look found."""

    alerts: Sequence[Alert]
    ended: Sequence[Alert]  # those that are seen not to hold
    # `alerts` has all whose keys begin with one of these. Any other that it lacks may only be out of sight.
    complete: Collection[str]

    def would_have(self, key: str) -> bool:
        return key.startswith(tuple(self.complete))


class News(NamedTuple):
    """Alerts of one kind that have begun, or have ended."""

    alerts: Sequence[Alert]
    has_ended: bool
    noticed_at: datetime

    @property
    def type(self) -> str:
        return self.message.code.removeprefix("alert.")

    @property
    def id(self) -> str:
        """The same on every replica, so that a receiver can tell a repeat."""
        facts = [(it.key, sorted(it.parts), it.since or self.noticed_at) for it in self.alerts]
        return "msg_" + hashlib.sha256(repr((self.type, facts)).encode()).hexdigest()[:32]

    @property
    def message(self) -> Message:
        labels = [_label(alert) for alert in self.alerts[:_MAX_NAMED]]
        more = len(self.alerts) - len(labels)
        what = Message("alert.and_more", names=", ".join(labels), count=more) if more else ", ".join(labels)
        return Message((_ENDED if self.has_ended else _BEGAN)[self.alerts[0].kind], what=what)

    @property
    def data(self) -> dict[str, Any]:
        subjects = [{"id": it.server_id, "name": harmless(it.name)} for it in self.alerts if it.subject]
        return {"count": len(self.alerts), "subjects": subjects[:_MAX_NAMED]}


Known = dict[str, frozenset[str]]  # the parts of each alert that is no longer news, by its key


def take_news(known: Known, findings: Findings) -> list[News]:
    """What `findings` add to what is `known`, which is brought up to date."""
    groups: defaultdict[tuple[Kind, bool], list[Alert]] = defaultdict(list)
    for alert in findings.alerts:
        if alert.key not in known or alert.parts - known[alert.key]:
            groups[alert.kind, False].append(alert)
        is_complete = findings.would_have(alert.key)
        known[alert.key] = alert.parts if is_complete else alert.parts | known.get(alert.key, frozenset())
    for alert in findings.ended:
        if known.pop(alert.key, None) is not None:
            groups[alert.kind, True].append(alert)
    for key in known.keys() - {alert.key for alert in findings.alerts}:
        if findings.would_have(key):
            del known[key]

    now = datetime.now(UTC)
    return [
        News(batch, has_ended, now)
        for (_, has_ended), alerts in groups.items()
        for batch in ([alerts] if len(alerts) > _MAX_ONE_BY_ONE else [[alert] for alert in alerts])
    ]


def harmless(name: str) -> str:
    """Only its letters and digits. Chat tools make mentions, links and markup of almost any other character."""
    return " ".join(re.findall(r"[^\W_]+", name))[:_MAX_NAME_CHARS].strip()


def _label(alert: Alert) -> str:
    name = harmless(alert.name)
    return name if alert.server_id is None else f"{name} (id {alert.server_id})"
