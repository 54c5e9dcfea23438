"""The report behind `/ready`, in words for a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mcp_hub_mcp.catalog.notices import ago
from mcp_hub_mcp.toolkit.text import counted

Tone = Literal["good", "fair", "bad"]

_SOURCES: dict[str, tuple[Tone, str]] = {
    "ok": ("good", "Connected"),
    "loading": ("fair", "Loading"),
    "stale": ("bad", "Not answering"),
    "down": ("bad", "Not answering"),
    "refused": ("bad", "Refusing access"),
}
_MODEL: dict[str, tuple[Tone, str]] = {
    "ready": ("good", "By meaning and keywords"),
    "off": ("good", "By keywords"),
    "loading": ("fair", "By keywords while the model loads"),
    "failed": ("bad", "By keywords: the model is not working"),
}


@dataclass(frozen=True, slots=True)
class Health:
    tone: Tone
    word: str
    parts: Mapping[str, tuple[Tone, str]]


def health_of(report: Mapping[str, Any], *, counts: bool) -> Health:
    parts = {}
    for name, source in report["sources"].items():
        tone, words = _SOURCES[source["state"]]
        if counts and "servers" in source:
            words += f" · {counted(source['servers'], 'server')}, read {ago(source['age_seconds'])}"
        parts[name.title()] = (tone, words)
    if "embeddings" in report:
        parts["Search"] = _MODEL[report["embeddings"]["state"]]
    if report["crashed_tasks"]:
        parts["Background work"] = ("bad", f"Crashed: {', '.join(report['crashed_tasks'])}")

    failing = any(tone == "bad" for tone, _ in parts.values())
    if not report["ready"]:
        starting = report["indexing"] and not failing
        return Health("fair", "Starting", parts) if starting else Health("bad", "Unavailable", parts)
    if failing:
        return Health("fair", "Degraded", parts)
    return Health("good", "Healthy, still indexing" if report["indexing"] else "Healthy", parts)
