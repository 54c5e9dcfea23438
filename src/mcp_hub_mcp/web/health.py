"""The report behind `/ready`, in words for a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mcp_hub_mcp.runtime.phrases import Phrase
from mcp_hub_mcp.web.templating import ago

Tone = Literal["good", "fair", "bad"]

_SOURCE_STATES: dict[str, tuple[Tone, str]] = {
    "ok": ("good", Phrase("Connected")),
    "loading": ("fair", Phrase("Loading")),
    "stale": ("bad", Phrase("Not answering")),
    "down": ("bad", Phrase("Not answering")),
    "refused": ("bad", Phrase("Refusing access")),
}
_MODEL_STATES: dict[str, tuple[Tone, str]] = {
    "ready": ("good", Phrase("By meaning and keywords")),
    "off": ("good", Phrase("By keywords")),
    "loading": ("fair", Phrase("By keywords while the model loads")),
    "failed": ("bad", Phrase("By keywords: the model is not working")),
}


@dataclass(frozen=True, slots=True)
class HealthSummary:
    """The state of the whole server for the page's header, and of each part for its footer."""

    tone: Tone
    word: str
    parts: Mapping[str, tuple[Tone, str]]


def health_of(report: Mapping[str, Any], *, counts: bool) -> HealthSummary:
    """Sums up a readiness report. With `counts`, each source also gives its size and age."""
    parts: dict[str, tuple[Tone, str]] = {}
    for name, source in report["sources"].items():
        tone, words = _SOURCE_STATES[source["state"]]
        if counts and "servers" in source:
            words = Phrase(
                "%(state)s · %(count)s listed, read %(when)s",
                state=words,
                count=f"{source['servers']:,}",
                when=ago(source["age_seconds"]),
            )
        parts[source_title(name)] = (tone, words)
    if "embeddings" in report:
        parts[Phrase("Search")] = _MODEL_STATES[report["embeddings"]["state"]]
    if report["crashed_tasks"]:
        crashed = Phrase("Crashed: %(tasks)s", tasks=", ".join(report["crashed_tasks"]))
        parts[Phrase("Background work")] = ("bad", crashed)

    is_failing = any(tone == "bad" for tone, _ in parts.values())
    if not report["ready"]:
        if report["indexing"] and not is_failing:
            return HealthSummary("fair", Phrase("Starting"), parts)
        return HealthSummary("bad", Phrase("Unavailable"), parts)
    if is_failing:
        return HealthSummary("fair", Phrase("Degraded"), parts)
    return HealthSummary(
        "good", Phrase("Healthy, still indexing") if report["indexing"] else Phrase("Healthy"), parts
    )


def source_title(name: str) -> str:
    return {"hub": Phrase("Hub"), "registry": Phrase("Registry")}.get(name, name.title())
