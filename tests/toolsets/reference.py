"""Writes the schema snapshots and docs/tools.md from the tools themselves: `python -m tests.toolsets.reference`."""

import json
from importlib import import_module
from pathlib import Path

from mcp_hub_mcp.settings import TOOLSETS
from tests.support.product import ROOT

SNAPSHOTS = Path(__file__).parent / "snapshots"

INTRO = """\
<!-- Generated from the tools' schemas by `make docs`. -->
# Tools

Only `catalog` is on by default; `MCP_HUB_TOOLSETS` turns on the others. These rules hold for every tool:

- A result comes as text and as structured content, and each is complete. `notices` says when an answer is old,
  partial or cut.
- Neither form passes 24,000 characters. A longer answer is paged, and says how to get the rest.
- A failure is an `isError` result that names the cause and the next step.
- Numbers may be sent as strings. Null or `""` for an optional argument equals leaving it out. An unknown
  argument is ignored, with a notice.
- An argument that holds a JSON object as a string also takes the object itself.
- Result keys marked `?` are left out when they are empty or do not apply.
"""


def toolsets():
    return {name: import_module(f"mcp_hub_mcp.toolsets.{name}") for name in TOOLSETS}


def definitions():
    return {name: [tool.definition for tool in module.TOOLS] for name, module in toolsets().items()}


def snapshot(definition):
    return json.dumps(definition, indent=2, ensure_ascii=False) + "\n"


def page():
    sections = [INTRO]
    for name, module in toolsets().items():
        sections.append(f"## {name}\n\n{module.__doc__}\n")
        sections += map(_section, module.TOOLS)
    return "\n".join(sections)


def _section(tool):
    schema = tool.definition["inputSchema"]
    lines = [f"### `{tool.name}`", "", tool.description, ""]
    if schema["properties"]:
        lines += ["| Argument | Type | Default | |", "|---|---|---|---|"]
        for name, shape in schema["properties"].items():
            kind = ", ".join(f"`{choice}`" for choice in shape.get("enum", ())) or shape["type"]
            default = "required" if name in schema.get("required", ()) else shape.get("default", "")
            aliases = [f"`{alias}`" for alias, real in tool.arguments.aliases.items() if real == name]
            notes = [
                shape.get("description"),
                "maximum" in shape and f"At most {shape['maximum']:,}",
                "maxLength" in shape and f"At most {shape['maxLength']:,} characters",
                aliases and f"Also accepted as {', '.join(aliases)}",
            ]
            lines.append(f"| `{name}` | {kind} | {default} | {'. '.join(filter(None, notes))} |")
        lines.append("")
    if "outputSchema" not in tool.definition:
        return "\n".join(
            [*lines, "Result: the listed server's own, after a line that names that server.", ""]
        )
    for result in tool.results:
        full = result.model_json_schema(mode="serialization")
        lines += [f"Result: `{_keys(full, full.get('$defs', {}))}`", ""]
    return "\n".join(lines)


def _keys(node, named):
    node = node.get("anyOf", [node])[0]
    node = named[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if "const" in node:
        return json.dumps(node["const"])
    if "items" in node:
        return f"[{_keys(node['items'], named)}]"
    keys = [
        name
        + "?" * (name not in node.get("required", ()))
        + (f": {inner}" if (inner := _keys(shape, named)) else "")
        for name, shape in node.get("properties", {}).items()
        if name != "notices"
    ]
    return f"{{{', '.join(keys)}}}" if keys else ""


if __name__ == "__main__":
    for stale in SNAPSHOTS.glob("*.json"):
        stale.unlink()
    for tools in definitions().values():
        for definition in tools:
            (SNAPSHOTS / f"{definition['name']}.json").write_text(snapshot(definition), encoding="utf-8")
    (ROOT / "docs/tools.md").write_text(page(), encoding="utf-8")
