"""Turns the answer to a tool call into a tool's result, and drops nothing of it."""

from typing import Any

from mcp_hub_mcp.gateway.upstream.messages import is_failure
from mcp_hub_mcp.toolkit.relayed import json_block, text_block


def as_tool_result(answer: dict[str, Any]) -> dict[str, Any]:
    """All that the answer to a call says, as a tool's result, whatever shape the server gave it."""
    rest = {key: value for key, value in answer.items() if key not in ("jsonrpc", "id", "method")}
    if not is_failure(answer):
        rest.pop("error", None)
    if rest.keys() == {"result"}:
        result = rest["result"]
        return result if isinstance(result, dict) else {"content": [_block_of(result)]}
    if "error" not in rest and isinstance(result := rest.get("result"), dict):
        del rest["result"]
        return result | {_unused(key, result): value for key, value in rest.items()}

    content = []
    match rest:
        case {"error": {"code": int(code), "message": str(words), **details}}:
            del rest["error"]
            content.append(text_block(f"Error {code}: {words}"))
            if details and details != {"data": None}:
                content.append(json_block(details["data"] if details.keys() == {"data"} else details))
    if rest and rest != {"result": None}:
        content.append(json_block(rest))
    return {"content": content, "isError": is_failure(answer) or "result" not in answer}


def _block_of(value: Any) -> dict[str, Any]:
    return text_block(value) if isinstance(value, str) else json_block(value)


def _unused(key: str, result: dict[str, Any]) -> str:
    return _unused(f"{key}'", result) if key in result else key
