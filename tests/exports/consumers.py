"""What the registry's consumers demand of a row and make of it, restated from their schema and their source.

No editor is run. These are models, and are no stricter or kinder than what they stand for.
"""

import re

PROGRAMS = {"npm": "npx", "pypi": "uvx", "oci": "docker", "nuget": "dnx"}
OFFICIAL = "io.modelcontextprotocol.registry/official"
_URI = re.compile(r"https?://(?:\[[0-9a-f:]+\])?(?:[\w.~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+", re.ASCII)


def check_server_json(server):
    """The rules of the official server.json schema, for the fields that we write."""
    assert re.fullmatch(r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+", server["name"])
    assert 3 <= len(server["name"]) <= 200
    assert 1 <= len(server["description"]) <= 100
    assert 1 <= len(server.get("title", "absent")) <= 100
    assert re.fullmatch(r"\d+\.\d+\.\d+-[a-z]\w{,200}", server["version"])
    for key in {"$schema", "websiteUrl"} & server.keys():
        assert _URI.fullmatch(server[key])
    if "repository" in server:
        assert _URI.fullmatch(server["repository"]["url"])
        assert server["repository"]["source"]
    for remote in server.get("remotes", ()):
        assert remote["type"] in ("streamable-http", "sse")
        assert re.fullmatch(r"https?://\S+", remote["url"])
        _check_inputs(remote.get("headers", ()), "name")
    for package in server.get("packages", ()):
        assert package["registryType"] in PROGRAMS
        assert package["identifier"]
        assert package["transport"] == {"type": "stdio"}
        assert re.fullmatch(r"\d[\w.+!-]{,254}", package.get("version", "0"))  # neither `latest` nor a range
        _check_inputs(package.get("environmentVariables", ()), "name")
        for key in ("runtimeArguments", "packageArguments"):
            _check_inputs(package.get(key, ()), "value")
            assert all(argument["type"] == "positional" for argument in package.get(key, ()))


def _check_inputs(inputs, required_key):
    for item in inputs:
        assert isinstance(item[required_key], str)
        for part in (item, *item.get("variables", {}).values()):
            assert all(isinstance(part.get(key, ""), str) for key in ("value", "description", "default"))
            assert all(isinstance(part.get(key, False), bool) for key in ("isSecret", "isRequired"))


def vscode_page(body):
    """The servers that VS Code's gallery shows for a page. It fails where VS Code would throw or skip one."""
    assert isinstance(body["metadata"], dict)
    return [vscode_item(row) for row in body["servers"]]


def vscode_item(row):
    server = row["server"]
    assert isinstance(row["_meta"], dict)
    assert all(isinstance(server[key], str) and server[key] for key in ("name", "description", "version"))
    github = (
        server.get("_meta", {})
        .get("io.modelcontextprotocol.registry/publisher-provided", {})
        .get("github", {})
    )
    namespace = server["name"].partition("/")[0]
    return {
        "name": server["name"],
        "display_name": server.get("title"),
        "publisher": github["nameWithOwner"].split("/")[0]
        if github.get("name")
        else namespace.split(".")[-1],
        "readme": github.get("readme"),
        "stars": github.get("stargazerCount"),
        "tags": github.get("topics"),
    }


def vscode_install(server):
    """The entry that VS Code writes for a row, and what it prompts for: by id, whether the typing is hidden."""
    prompts = {}

    def filled(item):
        value = item.get("value", "")
        for name, variable in item.get("variables", {}).items():
            value = value.replace(f"{{{name}}}", f"${{input:{name}}}", 1)
            assert variable["description"]  # all that the prompt shows
            prompts[name] = variable.get("isSecret", False)
        return value

    if "packages" not in server:
        remote = server["remotes"][0]
        return {
            "url": remote["url"],
            "headers": {it["name"]: filled(it) for it in remote.get("headers", ())},
        }, prompts
    package = server["packages"][0]
    kind = package["registryType"]
    env = {it["name"]: filled(it) for it in package.get("environmentVariables", ())}
    line = [PROGRAMS[kind], *(["run", "-i", "--rm"] if kind == "oci" else [])]
    line += map(filled, package.get("runtimeArguments", ()))
    if kind == "oci":
        line += [word for name in env for word in ("-e", name)]
    separator = {"oci": ":", "pypi": "=="}.get(kind, "@")
    line.append(package["identifier"] + (separator + package["version"] if "version" in package else ""))
    arguments = list(map(filled, package.get("packageArguments", ())))
    if kind == "nuget":
        line += ["--yes", "--"] if arguments else ["--yes"]
    return {"line": line + arguments, "env": env}, prompts


def check_kiro_row(server):
    """What Amazon Q's validator demands of each row."""
    assert re.fullmatch(r"[a-zA-Z0-9._-]{3,200}", server["name"])
    assert server["description"]
    assert server["version"]
    assert ("remotes" in server) != ("packages" in server)
    (way,) = server.get("remotes") or server["packages"]
    if "remotes" in server:
        assert way["type"] in ("streamable-http", "sse")
    else:
        assert way["registryType"] in ("npm", "pypi", "oci")
        assert way["transport"] == {"type": "stdio"}
    for key in ("headers", "runtimeArguments", "packageArguments", "environmentVariables"):
        assert all(item["value"] for item in way.get(key, ()))


def kiro_line(server):
    """The command line that Amazon Q makes of a row. It takes the package's version from the row itself."""
    (package,) = server["packages"]
    kind, name = package["registryType"], package["identifier"]
    if kind != "oci":
        name += f"@{server['version']}"
    elif ":" not in name:
        name += f":{server['version']}"
    options, arguments = (
        [it["value"] for it in package.get(key, ())] for key in ("runtimeArguments", "packageArguments")
    )
    return [PROGRAMS[kind], *{"npm": ["-y"], "oci": ["run"]}.get(kind, []), *options, name, *arguments]
