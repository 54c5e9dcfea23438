"""Finds variables that were probably meant to do something, and do not: mistyped names and lost values.

These are guesses, so they never change a setting. Start-up logs them, and `doctor` reports them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from mcp_hub_mcp.settings.env_file import Variable
from mcp_hub_mcp.settings.model import AUTHENTICATION, PREFIX, PROTECTIONS, VARIABLES, Settings

_CLIENTS_TOKEN = "MCP_HUB_TOKEN"  # no setting: the configs that we print have clients keep their token in it
_AGENTS = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "LLM_MODEL")
_OLDER_NAMES = {"OPENAI_API_BASE": "OPENAI_BASE_URL"}
_SIMILAR = 70  # out of 100
# Kubernetes and Docker describe each service in variables, and one may well be called mcp-hub.
_SERVICE_LINK = re.compile(r".*_(SERVICE_(HOST|PORT\w*)|PORT_\d+_(TCP|UDP)\w*)")
_UNEXPANDED = re.compile(r"\$\{?[A-Z_]+\}?|%[A-Z_]+%")


@dataclass(frozen=True)
class Mistake:
    message: str
    is_likely: bool  # `doctor` fails on a likely one, and only warns of the others


def find_mistakes(settings: Settings, *, listens: bool) -> list[Mistake]:
    """`listens` says that the process serves HTTP, without which authentication plays no part."""
    mistakes = list(_unknown_names(settings, listens))
    if listens:
        mistakes += _lost_values(settings)
    return mistakes


def _unknown_names(settings: Settings, listens: bool) -> Iterator[Mistake]:
    referenced = {name for variable in settings.variables for name in variable.references}
    for variable in settings.variables:
        name = variable.name.upper()
        if name in VARIABLES or not variable.value or variable.name in referenced:
            continue
        if _SERVICE_LINK.fullmatch(name) or variable.value.startswith(("tcp://", "udp://")):
            continue
        ignored = f"{variable.name}, in {variable.origin}, is not a setting and is ignored."
        if name == _CLIENTS_TOKEN:
            if listens and _could_be_the_servers_tokens(variable, settings):
                advice = "If it is a client's token, unset it for the server."
                yield Mistake(f"{ignored} Did you mean MCP_HUB_TOKENS? {advice}", is_likely=True)
        elif _letters(name).startswith(_letters(PREFIX)):
            nearest, is_close = _nearest(name)
            if is_close:
                yield Mistake(f"{ignored} Did you mean {nearest}?", is_likely=True)
            else:
                yield Mistake(f"{ignored} The nearest setting is {nearest}.", is_likely=False)
        elif meant := _meant_by_foreign_name(name, settings, listens):
            yield Mistake(f"{ignored} Did you mean {meant}?", is_likely=True)


def _could_be_the_servers_tokens(variable: Variable, settings: Settings) -> bool:
    return not settings.tokens and (not settings.authenticates or ":" in variable.value)


def _nearest(name: str) -> tuple[str, bool]:
    """The setting most like a name that has our prefix, and whether the two are close."""
    rest = _words(name)

    def likeness(setting: str) -> tuple[float, float]:
        spelling = fuzz.ratio(_letters(rest), _letters(_words(setting)))
        # Part of a name (ISSUER), or a name and more (AUTH_TOKENS), is as good as a slip of one letter.
        return max(spelling, 0.8 * fuzz.token_set_ratio(rest, _words(setting))), spelling

    nearest = max(VARIABLES, key=likeness)
    shares_a_word = any(set(rest.split()) & set(_words(setting).split()) for setting in VARIABLES)
    return nearest, shares_a_word or likeness(nearest)[0] >= _SIMILAR


def _meant_by_foreign_name(name: str, settings: Settings, listens: bool) -> str | None:
    """Most names without our prefix are other programs', so only the closest likeness to an unset setting counts."""
    for setting, field in VARIABLES.items():
        if field in settings.model_fields_set or (setting in _AGENTS and "agent" not in settings.toolsets):
            continue
        slips = min(len(setting) // 6, 2)  # none for HOST and PORT, which are one letter from other words
        if OSA.distance(name, setting) <= slips or _OLDER_NAMES.get(name) == setting:
            return setting
        if listens and setting in AUTHENTICATION and not settings.authenticates:
            rest = setting.removeprefix(PREFIX)
            if name in (rest, f"MCP_{rest}", f"HUB_{rest}"):
                return setting
    return None


def _lost_values(settings: Settings) -> Iterator[Mistake]:
    for variable in settings.empty_variables():
        name = variable.name.upper()
        empty = f"{variable.name}, in {variable.origin}, is empty"
        if name in AUTHENTICATION:
            if not settings.authenticates:
                yield Mistake(f"{empty}, so there is no authentication. Fill it in, or remove it.", True)
        elif name in PROTECTIONS:
            yield Mistake(f"{empty}, so it counts as unset. Fill it in, or remove it.", is_likely=False)
    for owner, token in settings.tokens:
        if _UNEXPANDED.fullmatch(token.get_secret_value()):
            yield Mistake(
                f"The token of {owner} in MCP_HUB_TOKENS is a variable's name, not its value, so it is easy to "
                "guess. Write the value itself; in .env, ${NAME} works too.",
                is_likely=True,
            )


def _words(name: str) -> str:
    """The name without our prefix, in words."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"^[\W_]*MCP[\W_]*HUB", "", name)))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
