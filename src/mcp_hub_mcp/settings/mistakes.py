"""Finds variables that were probably meant to do something, and do not: mistyped names and lost values.

These are guesses, so they never change a setting. Start-up logs them, and `doctor` reports them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings.env_file import Variable
from mcp_hub_mcp.settings.model import (
    AUTHENTICATION_VARIABLES,
    PREFIX,
    SECURITY_VARIABLES,
    VARIABLES,
    Settings,
)

# Not a setting: the configs that we print have clients read their token from it.
_CLIENT_TOKEN = "MCP_HUB_TOKEN"
_AGENT_VARIABLES = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "LLM_MODEL")
_SYNONYMS = {"OPENAI_API_BASE": "OPENAI_BASE_URL"}  # other programs' names for a setting
_MIN_SIMILARITY = 70  # out of 100
# Kubernetes and Docker describe each service in variables, and one may well be called mcp-hub.
_SERVICE_LINK = re.compile(r".*_(SERVICE_(HOST|PORT\w*)|PORT_\d+_(TCP|UDP)\w*)")
_UNEXPANDED = re.compile(r"\$\{?[A-Z_]+\}?|%[A-Z_]+%")


@dataclass(frozen=True)
class Mistake:
    """A warning about one variable."""

    message: Message
    is_likely: bool  # `doctor` fails on a likely one, and only warns of the others


def find_mistakes(settings: Settings, *, listens: bool) -> list[Mistake]:
    """The probable mistakes. `listens` says that the process serves HTTP; otherwise authentication plays no part."""
    mistakes = list(_unknown_names(settings, listens))
    if listens:
        mistakes += _missing_values(settings)
    return mistakes


def _unknown_names(settings: Settings, listens: bool) -> Iterator[Mistake]:
    """Variables that look like a setting, and are none."""
    referenced = {name for variable in settings.variables for name in variable.references}
    for variable in settings.variables:
        name = variable.name.upper()
        if name in VARIABLES or not variable.value or variable.name in referenced:
            continue
        if _SERVICE_LINK.fullmatch(name) or variable.value.startswith(("tcp://", "udp://")):
            continue
        if name == _CLIENT_TOKEN:
            if listens and _could_be_the_servers_tokens(variable, settings):
                yield _ignored(variable, Message("settings.client_token"), is_likely=True)
        elif _without_separators(name).startswith(_without_separators(PREFIX)):
            nearest, is_close = _nearest_setting(name)
            if is_close:
                yield _ignored(variable, Message("settings.did_you_mean", setting=nearest), is_likely=True)
            else:
                yield _ignored(variable, Message("settings.nearest", setting=nearest), is_likely=False)
        elif meant := _setting_meant_by_unprefixed_name(name, settings, listens):
            yield _ignored(variable, Message("settings.did_you_mean", setting=meant), is_likely=True)


def _ignored(variable: Variable, advice: Message, *, is_likely: bool) -> Mistake:
    message = Message("settings.ignored", name=variable.name, origin=variable.origin, advice=advice)
    return Mistake(message, is_likely)


def _could_be_the_servers_tokens(variable: Variable, settings: Settings) -> bool:
    if settings.tokens:
        return False
    has_a_name = ":" in variable.value  # as in name:token
    return has_a_name or not settings.authenticates


def _nearest_setting(name: str) -> tuple[str, bool]:
    """The setting most like a name that has our prefix, and whether the two are close."""
    words = _words_after_prefix(name)

    def similarity(setting: str) -> tuple[float, float]:
        spelling = fuzz.ratio(_without_separators(words), _without_separators(_words_after_prefix(setting)))
        # Part of a name (ISSUER), or a name and more (AUTH_TOKENS), counts almost as much as a typo.
        return max(spelling, 0.8 * fuzz.token_set_ratio(words, _words_after_prefix(setting))), spelling

    nearest = max(VARIABLES, key=similarity)
    shares_a_word = any(
        set(words.split()) & set(_words_after_prefix(setting).split()) for setting in VARIABLES
    )
    return nearest, shares_a_word or similarity(nearest)[0] >= _MIN_SIMILARITY


def _setting_meant_by_unprefixed_name(name: str, settings: Settings, listens: bool) -> str | None:
    """The unset setting that `name` was meant to be, if any.

    Most names without our prefix belong to other programs, so only a very close likeness counts.
    """
    for setting, field in VARIABLES.items():
        if field in settings.model_fields_set or (
            setting in _AGENT_VARIABLES and "agent" not in settings.toolsets
        ):
            continue
        max_typos = min(len(setting) // 6, 2)  # none for HOST and PORT, which are one letter from other words
        if OSA.distance(name, setting) <= max_typos or _SYNONYMS.get(name) == setting:
            return setting
        if listens and setting in AUTHENTICATION_VARIABLES and not settings.authenticates:
            unprefixed = setting.removeprefix(PREFIX)
            if name in (unprefixed, f"MCP_{unprefixed}", f"HUB_{unprefixed}"):
                return setting
    return None


def _missing_values(settings: Settings) -> Iterator[Mistake]:
    """Security settings that are empty, or that hold a `$NAME` which no shell expanded."""
    for variable in settings.empty_variables():
        name = variable.name.upper()
        if name in AUTHENTICATION_VARIABLES:
            if not settings.authenticates:
                message = Message("settings.empty_so_open", name=variable.name, origin=variable.origin)
                yield Mistake(message, is_likely=True)
        elif name in SECURITY_VARIABLES:
            message = Message("settings.empty_so_unset", name=variable.name, origin=variable.origin)
            yield Mistake(message, is_likely=False)
    for owner, token in settings.tokens:
        if _UNEXPANDED.fullmatch(token.get_secret_value()):
            yield Mistake(Message("settings.unexpanded_token", owner=owner), is_likely=True)


def _words_after_prefix(name: str) -> str:
    """`MCP_HUB_CA_FILE` as `CA FILE`."""
    unprefixed = re.sub(r"^[\W_]*MCP[\W_]*HUB", "", name)
    return " ".join(re.findall(r"[^\W_]+", unprefixed))


def _without_separators(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
