"""Rewrites the markup that anydoc passes over into plain text and elements that it reads."""

import re
from collections.abc import Iterator
from copy import copy
from functools import cache
from itertools import groupby

from lxml import etree

from mcp_hub_mcp.documents.formats.docx.xml import Styles, W, find, is_on, text_of, value
from mcp_hub_mcp.documents.formats.notation import (
    CHECKED,
    UNCHECKED,
    from_symbol_font,
    is_exponent,
    is_symbol_font,
)
from mcp_hub_mcp.messages import Message

_KEEP_SPACES = "{http://www.w3.org/XML/1998/namespace}space"
_SETTINGS_WITH_MEANING = ("vanish", "vertAlign", "dstrike", "rFonts")
_MIN_RAISE = 4  # in half points. Files made from a PDF move ordinary text by less
_BUILT_IN_HEADING = re.compile("Heading([1-9])")


def simplify(root: etree._Element, styles: Styles) -> Iterator[Message]:
    """Changes one part in place, and says what it took out."""
    if next(root.iter(f"{W}del", f"{W}ins", f"{W}moveFrom"), None) is not None:
        yield Message("unread.tracked_changes")
    _accept_deletions(root)
    _unwrap(root)
    _apply_styles(root, styles)
    _unify_strikes(root)
    hidden = _hidden_runs(root)
    if any(text_of(run).strip() for run in hidden):
        yield Message("unread.hidden_text")
    for run in hidden:
        etree.strip_elements(run, f"{W}t", f"{W}sym")
    _write_out_characters(root)
    _write_out_form_fields(root)
    _mark_exponents(root)
    _mark_headings(root, styles.by_id)


def _accept_deletions(root: etree._Element) -> None:
    """Removes deleted and moved text, and the rows and paragraphs that went with it, which must take no number."""
    # A row or a paragraph is deleted by a mark among its properties.
    marks = [
        mark
        for mark in root.iter(f"{W}del", f"{W}moveFrom")
        if mark.getparent().tag in (f"{W}trPr", f"{W}rPr")
    ]
    owners = {next(mark.iterancestors(f"{W}r", f"{W}p", f"{W}tr")) for mark in marks}
    etree.strip_elements(root, f"{W}del", f"{W}moveFrom")
    for owner in owners:
        if not text_of(owner).strip():
            owner.getparent().remove(owner)


def _unwrap(root: etree._Element) -> None:
    """Leaves only the content of content controls, which may wrap table rows too, and of words with reading aids."""
    etree.strip_elements(root, f"{W}sdtPr", f"{W}sdtEndPr", f"{W}customXmlPr")
    etree.strip_elements(root, f"{W}rt")  # a reading aid, which would cut a Japanese word in pieces
    for ruby in list(root.iter(f"{W}ruby")):
        _become_text(ruby, text_of(ruby))
    etree.strip_tags(root, f"{W}sdt", f"{W}sdtContent", f"{W}customXml")


def _apply_styles(root: etree._Element, styles: Styles) -> None:
    """Copies to each run what its own style, or else its paragraph's, sets that changes how its text is read."""

    @cache
    def settings_of(style_id: str) -> list[etree._Element]:
        found = (styles.setting(style_id, f"rPr/{name}") for name in _SETTINGS_WITH_MEANING)
        return [
            setting
            for setting in found
            if setting is not None
            and (setting.tag != f"{W}rFonts" or is_symbol_font(setting.get(f"{W}ascii", "")))
        ]

    for tag in ("rStyle", "pStyle"):
        for reference in list(root.iter(f"{W}{tag}")):
            owner = reference.getparent().getparent()
            for setting in settings_of(reference.get(f"{W}val", "")):
                for run in owner.iter(f"{W}r"):
                    if (properties := find(run, "rPr")) is None:
                        run.insert(0, properties := etree.Element(f"{W}rPr"))
                    if properties.find(setting.tag) is None:
                        properties.append(copy(setting))


def _unify_strikes(root: etree._Element) -> None:
    """Makes text that is struck out twice read as struck out."""
    for double_strike in root.iter(f"{W}dstrike"):
        if double_strike.get(f"{W}val") not in ("0", "false", "off"):
            etree.strip_elements(double_strike.getparent(), f"{W}strike")
            double_strike.tag = f"{W}strike"


def _hidden_runs(root: etree._Element) -> list[etree._Element]:
    owners = (switch.getparent().getparent() for switch in root.iter(f"{W}vanish"))
    return [run for run in owners if run.tag == f"{W}r" and is_on(run, "rPr/vanish")]


def _write_out_characters(root: etree._Element) -> None:
    """Turns hyphens that do not break, and the characters of symbol fonts, into Unicode."""
    for fonts in root.iter(f"{W}rFonts"):
        for text in fonts.getparent().itersiblings(f"{W}t"):
            text.text = from_symbol_font(fonts.get(f"{W}ascii", ""), text.text or "")
    for hyphen in list(root.iter(f"{W}noBreakHyphen")):
        _become_text(hyphen, "-")
    for symbol in list(root.iter(f"{W}sym")):
        character = chr(int(symbol.get(f"{W}char", "FFFD"), 16))
        _become_text(symbol, from_symbol_font(symbol.get(f"{W}font", ""), character))


def _write_out_form_fields(root: etree._Element) -> None:
    """Puts the state of each old-style check box and drop-down list before its field."""
    for field in list(root.iter(f"{W}ffData")):
        if find(field, "checkBox") is not None:
            is_checked = is_on(field, "checkBox/checked")
            if is_checked is None:
                is_checked = is_on(field, "checkBox/default")
            state = CHECKED if is_checked else UNCHECKED
        elif entries := [entry.get(f"{W}val", "") for entry in field.iter(f"{W}listEntry")]:
            chosen = int(value(field, "ddList/result") or value(field, "ddList/default") or 0)
            state = entries[chosen] if chosen < len(entries) else ""
        else:
            continue
        text = etree.Element(f"{W}t")
        field.getparent().addprevious(text)
        _become_text(text, state)


def _mark_exponents(root: etree._Element) -> None:
    """Writes 10⁶ as 10^6, which would otherwise read as 106."""
    marks = root.iter(f"{W}vertAlign", f"{W}position")
    for parent in {mark.getparent().getparent().getparent() for mark in marks}:
        for is_raised, group in groupby(parent.iterchildren(f"{W}r"), _is_raised):
            texts = [text for run in group for text in run.iter(f"{W}t") if text.text]
            if is_raised and is_exponent("".join(text.text for text in texts)):
                texts[0].text = f"^{texts[0].text}"


def _is_raised(run: etree._Element) -> bool:
    """Whether a run is a superscript, or is made to look like one by its position and size."""
    position = value(run, "rPr/position")
    is_moved_up = position.isdecimal() and int(position) >= _MIN_RAISE and find(run, "rPr/sz") is not None
    return is_moved_up or value(run, "rPr/vertAlign") == "superscript"


def _mark_headings(root: etree._Element, styles: dict[str, etree._Element]) -> None:
    """Gives an outline level to the title, and to headings whose built-in style the file does not define."""
    for reference in list(root.iter(f"{W}pStyle")):
        name = reference.get(f"{W}val", "")
        if name in styles:
            level = 1 if value(styles[name], "name").lower() == "title" else 0
        else:
            level = int(heading[1]) if (heading := _BUILT_IN_HEADING.fullmatch(name)) else 0
        if level:
            etree.SubElement(reference.getparent(), f"{W}outlineLvl", {f"{W}val": str(level - 1)})


def _become_text(element: etree._Element, text: str) -> None:
    element.clear()
    element.tag, element.text = f"{W}t", text
    element.set(_KEEP_SPACES, "preserve")
