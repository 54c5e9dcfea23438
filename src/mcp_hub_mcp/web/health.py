"""The report behind `/ready`, in words for a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mcp_hub_mcp.toolkit.text import counted

Tone = Literal["good", "fair", "bad"]

_SOURCE_STATES: dict[str, tuple[Tone, str]] = {
    "ok": ("good", "Connected"),
    "loading": ("fair", "Loading"),
    "stale": ("bad", "Not answering"),
    "down": ("bad", "Not answering"),
    "refused": ("bad", "Refusing access"),
}
_MODEL_STATES: dict[str, tuple[Tone, str]] = {
    "ready": ("good", "By meaning and keywords"),
    "off": ("good", "By keywords"),
    "loading": ("fair", "By keywords while the model loads"),
    "failed": ("bad", "By keywords: the model is not working"),
}


@dataclass(frozen=True, slots=True)
class HealthSummary:
    """The state of the whole server for the page's header, and of each part for its footer."""

    tone: Tone
    word: str
    parts: Mapping[str, tuple[Tone, str]]


def health_of(report: Mapping[str, Any], *, counts: bool) -> HealthSummary:
    """Sums up a readiness report. With `counts`, each source also gives its size and age."""
    parts = {}
    for name, source in report["sources"].items():
        tone, words = _SOURCE_STATES[source["state"]]
        if counts and "servers" in source:
            words += f" · {_size_and_age(source)}"
        parts[name.title()] = (tone, words)
    if "embeddings" in report:
        parts["Search"] = _MODEL_STATES[report["embeddings"]["state"]]
    if report["crashed_tasks"]:
        parts["Background work"] = ("bad", f"Crashed: {', '.join(report['crashed_tasks'])}")

    is_failing = any(tone == "bad" for tone, _ in parts.values())
    if not report["ready"]:
        if report["indexing"] and not is_failing:
            return HealthSummary("fair", "Starting", parts)
        return HealthSummary("bad", "Unavailable", parts)
    if is_failing:
        return HealthSummary("fair", "Degraded", parts)
    return HealthSummary("good", "Healthy, still indexing" if report["indexing"] else "Healthy", parts)


def _size_and_age(source: Mapping[str, Any]) -> str:
    # Imported here, since only a deployment with the catalog has sources.
    from mcp_hub_mcp.catalog.notices import ago

    return f"{counted(source['servers'], 'server')}, read {ago(source['age_seconds'])}"
