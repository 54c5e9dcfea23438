"""The report behind `/ready`, in words for a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mcp_hub_mcp.messages import Message, ago

Tone = Literal["good", "fair", "bad"]

_SOURCE_STATES: dict[str, tuple[Tone, Message]] = {
    "ok": ("good", Message("health.connected")),
    "loading": ("fair", Message("health.loading")),
    "stale": ("bad", Message("health.not_answering")),
    "down": ("bad", Message("health.not_answering")),
    "refused": ("bad", Message("health.refusing")),
}
_MODEL_STATES: dict[str, tuple[Tone, Message]] = {
    "ready": ("good", Message("health.by_meaning")),
    "off": ("good", Message("health.by_keywords")),
    "loading": ("fair", Message("health.model_loading")),
    "failed": ("bad", Message("health.model_failed")),
}


@dataclass(frozen=True, slots=True)
class HealthSummary:
    """The state of the whole server for the page's header, and of each part for its footer."""

    tone: Tone
    word: Message
    parts: Mapping[Message, tuple[Tone, Message]]


def health_of(report: Mapping[str, Any], *, counts: bool) -> HealthSummary:
    """Sums up a readiness report. With `counts`, each source also gives its size and age."""
    parts: dict[Message, tuple[Tone, Message]] = {}
    for name, source in report["sources"].items():
        tone, words = _SOURCE_STATES[source["state"]]
        if counts and "servers" in source:
            words = Message(
                "health.with_counts",
                state=words,
                count=f"{source['servers']:,}",
                when=ago(source["age_seconds"], terse=False),
            )
        parts[source_title(name)] = (tone, words)
    if "embeddings" in report:
        parts[Message("health.search")] = _MODEL_STATES[report["embeddings"]["state"]]
    if report["crashed_tasks"]:
        crashed = Message("health.crashed", tasks=", ".join(report["crashed_tasks"]))
        parts[Message("health.background_work")] = ("bad", crashed)

    is_failing = any(tone == "bad" for tone, _ in parts.values())
    if not report["ready"]:
        if report["indexing"] and not is_failing:
            return HealthSummary("fair", Message("health.starting"), parts)
        return HealthSummary("bad", Message("health.unavailable"), parts)
    if is_failing:
        return HealthSummary("fair", Message("health.degraded"), parts)
    return HealthSummary(
        "good", Message("health.indexing") if report["indexing"] else Message("health.healthy"), parts
    )


def source_title(name: str) -> Message:
    if name in ("hub", "registry"):
        return Message("health.hub" if name == "hub" else "health.registry")
    return Message("health.other_source", name=name.title())
