"""The Jinja environment of each language, and the filters that templates use."""

import re
from datetime import UTC, datetime
from functools import cache, partial

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup, escape

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.messages import ENGLISH, Message, ago
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.trust.launch_changes import with_escapes
from mcp_hub_mcp.urls import parse_url
from mcp_hub_mcp.web.languages import LANGUAGES, ROOT, SECTIONS, translations

# They go inside each page, because a browser that has not signed in could not fetch them.
STYLE = Markup((ROOT / "style.css").read_text(encoding="utf-8"))
SCRIPT = Markup((ROOT / "script.js").read_text(encoding="utf-8"))

_CODE = re.compile(r"`([^`\n]+)`")


@cache
def environment(language: str) -> Environment:
    of_sections = {section: FileSystemLoader(ROOT / section / "templates") for section in SECTIONS}
    templates = Environment(
        loader=ChoiceLoader([FileSystemLoader(ROOT / "templates"), PrefixLoader(of_sections)]),
        extensions=["jinja2.ext.i18n"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.policies["ext.i18n.trimmed"] = True
    # The extension adds this method. In the new style, `_("…", name=value)` escapes the values.
    templates.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]
    templates.globals.update(
        name=NAME,
        version=__version__,
        style=STYLE,
        script=SCRIPT,
        sections=SECTIONS,
        language=language,
        languages=LANGUAGES,
    )
    templates.filters.update(
        say=partial(_say, language),
        translated=partial(_translated, language),
        day=partial(_day, language),
        ago=partial(_time_ago, language),
        with_escapes=with_escapes,
        number="{:,}".format,
    )
    templates.tests["web_address"] = _is_web_address
    return templates


def _translated(language: str, text: Message | str) -> str:
    """A message in the visitor's language. A plain string is a name, or someone else's words, and stays as it is."""
    return text.worded(language) if isinstance(text, Message) else text


def _say(language: str, message: Message, limit: int = 2000) -> Markup:
    """A message as HTML, with `backticks` set as code."""
    html = Markup(_CODE.sub(r"<code>\1</code>", str(escape(shortened(message.worded(language), limit)))))
    if not message.is_translated(language):  # so that a screen reader changes its voice
        return Markup('<span lang="%s">%s</span>') % (ENGLISH, html)
    return html


def _day(language: str, moment: datetime) -> Markup:
    """The day in UTC, and named so. The script puts the reader's own day in its place."""
    moment = moment.astimezone(UTC)
    day = Message("time.day", day=moment.day, month=moment.month, month_name=f"{moment:%b}", year=moment.year)
    return _time_element(moment, day.worded(language), "day")


def _time_ago(language: str, moment: datetime) -> Markup:
    age = ago((datetime.now(UTC) - moment).total_seconds(), terse=False)
    return _time_element(moment, age.worded(language), "age")


def _time_element(moment: datetime, text: str, kind: str) -> Markup:
    exact = moment.astimezone(UTC)
    element = Markup('<time class="%s" datetime="%s" title="%s">%s</time>')
    return element % (kind, exact.isoformat(timespec="seconds"), f"{exact:%Y-%m-%d %H:%M} UTC", text)


def _is_web_address(url: str) -> bool:
    parts = parse_url(url)
    return parts.scheme in ("http", "https") and bool(parts.host) and url.split() == [url]
