"""Translates the `remotes` and `packages` of a registry's server.json into launches."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from mcp_hub_mcp.catalog.sources.fields import object_at, objects_at
from mcp_hub_mcp.launch import BUNDLE, STDIO, Input, Launch
from mcp_hub_mcp.launch.addresses import transport_named, with_scheme
from mcp_hub_mcp.launch.faults import repaired
from mcp_hub_mcp.launch.inputs import Inputs, variable_name
from mcp_hub_mcp.launch.published import MAX_LAUNCH_CHARS, MAX_LAUNCHES, is_name, labelled, published
from mcp_hub_mcp.launch.runners import RUNNERS, Runner, invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import MASK, Context, Kind, classify, clean, names_a_secret, visible
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.urls import parse_url

Spec = Mapping[str, Any]

_PUBLIC_INDEX = re.compile(r"https://(?:\w+\.)?(?:npmjs|pypi|nuget)\.org(?:/.*)?")
# Dropped from a publisher's runtime arguments, since `_command` adds the ones that are needed.
_OUR_SWITCHES = ("run", "-i", "--interactive", "--rm", "-t", "-it", "-y", "--yes")
_IDENTIFIER = re.compile(r"@?\w[\w.@/:+\[\],-]{0,300}", re.ASCII)
_VERSION = re.compile(r"v?\d[\w.+!-]{0,60}", re.ASCII)
_URL = re.compile(r"(?:https?|wss?)://\S+|\$\{\w+\}\S*")
_TEMPLATE = re.compile(r"\$\{([^}]*+)\}?|\{\{?([\w.-]++)\}\}?")
_MAX_ITEMS = 200
_MAX_SPEC_CHARS = 60_000  # a package that documents a hundred settings takes half of this


def read_launches(server_json: Spec) -> tuple[Launch, ...]:
    """The ways to reach or start a server, remotes first. Malformed ones are left out."""
    namespace, _, name = clean(server_json.get("name"), 200).rpartition("/")
    is_generic = not re.sub(r"mcp|server|[\W_]", "", name.lower())
    # Inputs are named after it: `wiki` for com.example/wiki, and `example` for com.example/mcp-server.
    server = namespace.replace(".mcp", "").rpartition(".")[2] if is_generic else name
    launches = []
    for key, translate in (("remotes", _Translator.remote), ("packages", _Translator.package)):
        for spec in _items(server_json, key)[:MAX_LAUNCHES]:
            translator = _Translator(server, spec)
            launch = translate(translator, spec) if len(str(spec)) <= _MAX_SPEC_CHARS else None
            if launch and launch.size <= MAX_LAUNCH_CHARS:
                launch = replace(translator.inputs.declared_in(launch), optional=tuple(translator.optional))
                launches.append(published(launch, server))
    # One of each transport is kept first, so that a long list of remotes does not crowd out the package.
    ranks = [[other.transport for other in launches[:n]].count(it.transport) for n, it in enumerate(launches)]
    kept = sorted(range(len(launches)), key=ranks.__getitem__)[:MAX_LAUNCHES]
    return labelled(launches[n] for n in sorted(kept))


class _Translator:
    """Translates one remote or package, and collects the values that its publisher says the user must supply."""

    def __init__(self, server: str, spec: Spec) -> None:
        # A variable that one argument or header declares may be used in another.
        self._variables = {
            key: variable
            for part in ("headers", "environmentVariables", "packageArguments", "runtimeArguments")
            for item in _items(spec, part)
            for key, variable in object_at(item, "variables").items()
        } | object_at(spec, "variables")
        self.inputs = Inputs(server)
        self.optional: list[Input] = []
        self._declared: list[tuple[Spec, str, str]] = []  # each input's spec, key and placeholder

    def remote(self, spec: Spec, variables: Spec | None = None) -> Launch | None:
        transport = transport_named(spec.get("type"))
        url = _text(spec, "url")
        url = self._filled(with_scheme(url) or url, {"variables": variables or spec.get("variables")})
        if transport in ("", STDIO) or not _URL.fullmatch(url):
            return None
        return Launch(transport, url=url, headers=self._pairs(_items(spec, "headers"), is_env=False))

    def package(self, spec: Spec) -> Launch | None:
        kind, identifier = _text(spec, "registryType").lower(), _text(spec, "identifier")
        if kind == "oci":
            identifier = re.sub(r":[^:/]*[${][^:/]*$", "", identifier)  # an unfilled tag, as :${VERSION}
        if not _IDENTIFIER.fullmatch(identifier) or classify("", identifier, Context(is_public=True)):
            return None
        if kind == BUNDLE:
            return Launch(BUNDLE, url=identifier) if identifier.startswith("https://") else None
        runners = [runner for runner in RUNNERS if kind and runner.registry == kind]
        if not runners:
            is_plain = is_name(kind) and transport_named(kind) == kind != STDIO
            return Launch(kind, label=identifier) if is_plain else None
        if kind != "oci" and ":" in identifier:  # a URL or an alias, which would fetch something else
            return None

        hint = _text(spec, "runtimeHint")
        runner = next((it for it in runners if it.programs == hint and it.is_container), runners[0])
        env = self._pairs(_items(spec, "environmentVariables"), is_env=True)
        # Arguments meant for another runtime, such as node, would mean something else to ours.
        own = _items(spec, "runtimeArguments") if hint in ("", runner.programs) else []
        options = list(self._arguments(_with_flags_joined(own, runner), env if runner.is_container else None))
        args = list(self._arguments(_items(spec, "packageArguments"), None))
        launch = Launch(STDIO, command=runner.programs, env=env)
        launch = replace(launch, args=_command(runner, identifier, spec, options, args))

        transport = object_at(spec, "transport")
        if transport_named(transport.get("type")) in ("", STDIO):
            return launch
        # It serves HTTP, at an address such as http://localhost:{port}, which may name its variables and arguments.
        settings = [*_items(spec, "environmentVariables"), *_items(spec, "packageArguments")]
        served = self.remote(
            transport, {(_text(it, "valueHint") or _text(it, "name")).lstrip("-"): it for it in settings}
        )
        if served and runner.is_container:
            launch = _with_port_published(launch, served.url)
        return served and replace(served, command=launch.command, args=launch.args, env=env)

    def _arguments(self, specs: list[Spec], container_env: dict[str, str] | None) -> Iterator[str]:
        """The words of the arguments. A container's `-e NAME={secret}` moves to `container_env`."""
        for spec in specs:
            flag = _text(spec, "name") if spec.get("type") == "named" else ""
            if flag and not re.fullmatch(r"[\w.-]{1,100}=?", flag):
                continue
            variable, _, template = _given(spec).partition("=")
            is_variable = (
                flag in ENV_FLAGS and is_name(variable) and (not template or _TEMPLATE.search(template))
            )
            if is_variable and container_env is not None:
                if variable not in container_env:
                    setting = {**spec, "name": variable, "value": template, "default": None}
                    container_env |= self._pairs([setting], is_env=True)
                if variable in container_env:
                    yield from (flag, variable)
            elif flag and _is_switch(spec):
                # One that is explained but not required is the user's choice, such as --allow-write.
                is_explained = _text(spec, "description") and not re.search("stdio|mcp", flag)
                is_fixed = spec.get("isRequired") is None and "format" not in spec and not is_explained
                if is_fixed or _is_wanted(spec):
                    yield flag
            elif _is_wanted(spec):
                value = self._value(spec, _text(spec, "valueHint") or flag or "argument")
                yield from [flag + value] if not flag or flag.endswith("=") else [flag, value]

    def _pairs(self, specs: list[Spec], *, is_env: bool) -> dict[str, str]:
        pairs = {}
        for spec in specs:
            if not is_name(key := _text(spec, "name")):
                continue
            if _is_wanted(spec):
                pairs[key] = self._value(spec, key, is_variable=is_env)
            elif all(known.name != key for known in self.optional):
                self.optional.append(Input(key, _is_secret(spec, key)))
        return pairs

    def _value(self, spec: Spec, key: str, *, is_variable: bool = False) -> str:
        given = _given(spec)
        if is_variable and _TEMPLATE.fullmatch(given):  # TOKEN={token} is asked for as TOKEN
            inner = self._variable(spec, given.strip("${}"))
            spec = spec if inner is None else inner
            given = "" if "{" in _given(spec) else _given(spec)
        if _TEMPLATE.search(given) or (given and spec.get("isSecret") is not True):
            return self._filled(given, spec)
        if key.lower() == "authorization":
            return self._input(spec, "auth header", is_variable=is_variable, is_whole_header=True)
        return self._input(spec, key, is_variable=is_variable)

    def _variable(self, owner: Spec, key: str) -> Spec | None:
        spec = object_at(owner, "variables").get(key, self._variables.get(key))
        return spec if isinstance(spec, Mapping) else None

    def _filled(self, template: str, owner: Spec) -> str:
        """`template` with each {variable} as its default or as an input."""

        @cache
        def is_plain() -> bool:
            return classify(_text(owner, "name"), template) is Kind.PLAIN

        def fill(match: re.Match[str]) -> str:
            key = clean(match[1] or match[2], 60) or "value"
            spec = self._variable(owner, key)
            if spec is not None:
                has_default = _given(spec) and not _is_secret(spec, key) and "{" not in _given(spec)
                return _given(spec) if has_default else self._input(spec, key)
            # Undeclared braces may be the program's own syntax, as in a log format.
            is_literal = match[1] is None and is_plain()
            return match[0] if is_literal else self._input(owner, key)

        return _TEMPLATE.sub(fill, template)

    def _input(
        self, spec: Spec, key: str, *, is_variable: bool = False, is_whole_header: bool = False
    ) -> str:
        """The placeholder for what `spec` declares. Two headers may each declare a {value} of their own."""
        is_one_variable = any(spec is variable for variable in self._variables.values())
        for known, known_key, placeholder in self._declared:
            if known is spec and (is_one_variable or variable_name(known_key) == variable_name(key)):
                return placeholder
        words, example = (
            " ".join(clean(_text(spec, it), 200).split()) for it in ("description", "placeholder")
        )
        about: str | Message = words
        if is_whole_header:
            about = Message("config.whole_header", words=words)
        elif example and MASK not in example and classify(key, example) is not Kind.SECRET:
            about = Message("config.with_example", words=words, example=example)
        placeholder = self.inputs.add(
            key, secret=_is_secret(spec, key), description=about, is_variable=is_variable
        )
        self._declared.append((spec, key, placeholder))
        return placeholder


def _command(
    runner: Runner, identifier: str, spec: Spec, options: list[str], args: list[str]
) -> tuple[str, ...]:
    """The arguments of `runner`: its options, the package at its version, and the package's own arguments."""
    version = _text(spec, "version") if _VERSION.fullmatch(_text(spec, "version")) else ""
    index = _text(spec, "registryBaseUrl").rstrip("/")
    given = invocation_of(Launch(STDIO, command=runner.programs, args=(*runner.subcommand, *options)))
    if runner.is_container:
        address = parse_url(index)
        host = address.host_and_port + address.path if address.scheme else ""
        image = (
            f"{host}/{identifier}"
            if _IDENTIFIER.fullmatch(host) and "." not in identifier.split("/")[0]
            else identifier
        )
        image += f":{version}" if version and not re.search(r"[:@][^/]*$", identifier) else ""
        return ("run", "-i", "--rm", *options[: given.operand_at - 1], image, *args)

    if _URL.fullmatch(index) and not _PUBLIC_INDEX.fullmatch(index):
        # A private index must be named, or a public package of the same name would be fetched.
        index += "/simple" if runner.registry == "pypi" and not index.endswith("/simple") else ""
        options = [f"{runner.index_option}={index}", *options]
    names_it = re.compile(re.escape(identifier) + r"(?:[@=\[].*)?").fullmatch
    if not any(map(names_it, (given.operand, *given.values(*runner.package_options)))):
        options = [*options, f"{identifier}@{version}" if version else identifier]
    elif not given.operand and not (args and re.fullmatch(r"\w[\w.-]*", args[0])):
        # After `--from package` comes the program, by default of the same name.
        options = [*options, identifier]
    if runner.registry == "nuget":
        return (*options, "--yes", *(["--", *args] if args else []))
    return ("-y", *options, *args) if runner.registry == "npm" else (*options, *args)


def _with_port_published(launch: Launch, url: str) -> Launch:
    """A container that serves `url`, with its variables passed on and its port published."""
    launch = repaired(launch)
    address = parse_url(url)
    port = address.port if address.is_local else ""
    if port and not invocation_of(launch).values("-p", "--publish", "--net", "--network"):
        return replace(launch, args=("run", "-p", f"127.0.0.1:{port}:{port}", *launch.args[1:]))
    return launch


def _with_flags_joined(specs: list[Spec], runner: Runner) -> list[Spec]:
    """Runtime arguments with each split pair (`-e`, then `NAME`) as one, and without our own switches."""
    paired: list[Spec] = []
    pending = specs[::-1]
    while pending:
        spec = pending.pop()
        is_named = spec.get("type") == "named"
        word = _text(spec, "name") if is_named else _given(spec)
        if word in _OUR_SWITCHES:
            continue
        lacks_its_value = re.fullmatch(runner.valued, word) and not (is_named and _given(spec))
        if lacks_its_value and pending and pending[-1].get("type") != "named":
            spec = {**pending.pop(), "type": "named", "name": word}
        elif lacks_its_value and is_named:
            spec = {**spec, "valueHint": _text(spec, "valueHint") or word}
        paired.append(spec)
    return paired


def _is_switch(spec: Spec) -> bool:
    """Whether a named argument takes no value, like `--verbose`: its spec has no value, default or hint of one."""
    if spec.get("format") == "boolean":
        return not _given(spec)
    signs = ("value", "default", "valueHint", "placeholder", "choices", "format", "isSecret", "variables")
    return not any(spec.get(key) for key in signs) and role_of(_text(spec, "name")) is Role.UNKNOWN


def _is_wanted(spec: Spec) -> bool:
    """Whether it is required, or has a value that the publisher has not marked as optional."""
    required, value = spec.get("isRequired"), _text(spec, "value")
    variables = [
        variable for variable in object_at(spec, "variables").values() if isinstance(variable, Mapping)
    ]
    if required is True or any(variable.get("isRequired") for variable in variables):
        return True
    return bool(value) and not (required is False and _TEMPLATE.search(value))


def _is_secret(spec: Spec, key: str) -> bool:
    is_named_so = names_a_secret(key) and classify(key, _given(spec) or "unset") is not Kind.PLAIN
    return spec.get("isSecret") is True or is_named_so


def _given(spec: Spec) -> str:
    return _text(spec, "value") or _text(spec, "default")


def _text(spec: Spec, key: str) -> str:
    value = spec.get(key)
    if isinstance(value, int | float):
        return str(value).lower()
    # One character over the limit, so that a launch is dropped rather than cut short.
    return visible(value, MAX_LAUNCH_CHARS + 1).strip().replace("\n", " ") if isinstance(value, str) else ""


def _items(spec: Spec, key: str) -> list[Spec]:
    return list(objects_at(spec, key, _MAX_ITEMS))
