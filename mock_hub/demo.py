"""The demo catalog. data/demo.toml explains its own notation."""

import tomllib
from datetime import date

from mock_hub.files import BUNDLED, Record
from mock_hub.state import State, register, sample_user

MOVING_SERVER_ID = 36  # Data Catalog


def demo_state() -> State:
    demo = tomllib.loads((BUNDLED / "demo.toml").read_text(encoding="utf-8"))
    user_ids = {username: key for key, username in enumerate(demo["users"], 1)}
    state = register([_catalog_entry(server, user_ids) for server in demo["server"]])
    state.users = {key: sample_user(key, name, demo["users"][name]) for name, key in user_ids.items()}
    for key, server in enumerate(demo["server"], 1):
        fan_ids = list(state.users)[: server.get("favorites", 0)]
        state.favorites += [{"user_id": user_id, "mcp_server_id": key} for user_id in fan_ids]
        for comment in server.get("comments", []):
            state.comments.append(
                {
                    "id": len(state.comments) + 1,
                    "mcp_server_id": key,
                    "user_id": user_ids[comment["by"]],
                    "content": comment["text"],
                    "is_deleted": False,
                    "rating": float(comment["rating"]),
                    "created_at": _morning(comment["on"]),
                    "updated_at": None,
                }
            )
    return state


def move_a_sample_server(servers: dict[int, Record]) -> None:
    """Its owner publishes its image somewhere else, which gives the demo's operator something to approve."""
    server, image = servers[MOVING_SERVER_ID], "images.example.net/data-team/catalog-mcp:2.0"
    servers[MOVING_SERVER_ID] = server | {
        "server_url": f"{server['server_url'].rpartition(' ')[0]} {image}",
        "config": server["config"] | {"args": [*server["config"]["args"][:-1], image]},
    }


def _catalog_entry(server: Record, user_ids: dict[str, int]) -> Record:
    """A server of demo.toml, in the form that `register` takes."""
    notes = server.get("parameters", {})
    tools = [_from_signature(call, text, notes) for call, text in server.get("tools", {}).items()]
    prompts = [_from_signature(call, text, notes) for call, text in server.get("prompts", {}).items()]
    return {
        **server,
        "config": server["config"] if "config" in server else _config(server),
        "owner_id": user_ids[server["owner"]],
        "created_at": _morning(server["added"]),
        "tools": tools,
        "prompts": [prompt | {"arguments": prompt["parameters"]} for prompt in prompts],
    }


def _config(server: Record) -> Record:
    """The client config that a server's address or command line implies."""
    if server.get("protocol", "stdio") != "stdio":
        return {"type": server["protocol"], "url": server["server_url"]}
    command, *args = server["server_url"].split()
    entry = {"command": command, "args": args}
    if "env" in server:
        entry["env"] = server["env"]
    return {"mcpServers": {server["name"].lower().replace(" ", "-"): entry}}


def _from_signature(signature: str, description: str, notes: dict[str, str]) -> Record:
    """A tool or prompt from a signature such as `search(query, limit?: integer)`."""
    name, _, listed = signature.removesuffix(")").partition("(")
    parameters = []
    for parameter in filter(None, listed.split(", ")):
        declared, _, kind = parameter.partition(": ")
        parameter_name = declared.removesuffix("?")
        parameters.append(
            {
                "name": parameter_name,
                "description": notes.get(parameter_name),
                "type": kind or "string",
                "required": not declared.endswith("?"),
            }
        )
    return {"name": name, "description": description, "parameters": parameters}


def _morning(day: date) -> str:
    return f"{day}T09:00:00Z"
