"""What anydoc's numbering lacks: lists that share a count, check boxes as bullets, and numbers such as 가 or ①.

anydoc counts in digits where it does not know a script. So `mark_scripts` puts the script's name around the number
in each label's pattern, and `with_scripts` replaces what comes out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from itertools import count

from lxml import etree

from mcp_hub_mcp.documents.formats.docx.xml import Styles, W, find, is_on, value
from mcp_hub_mcp.documents.formats.notation import check_mark

_TENS = ("", "十", "二十", "三十", "四十", "五十", "六十", "七十", "八十", "九十")
_IDEOGRAPHS = [tens + ones for tens in _TENS for ones in ("", *"一二三四五六七八九")][1:]
# By Word's name for the format: its numbers from 1 on. Larger numbers, and other formats, stay in digits.
_SCRIPTS = {
    "ganada": list("가나다라마바사아자차카타파하"),
    "chosung": list("ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ"),
    "decimalEnclosedCircle": list("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
    "decimalZero": [f"0{digit}" for digit in range(1, 10)],
    "aiueoFullWidth": list("アイウエオカキクケコサシスセソタチツテトナニヌネノ"),
    "irohaFullWidth": list("イロハニホヘトチリヌルヲワカヨタレソツネナラム"),
    "ideographTraditional": list("甲乙丙丁戊己庚辛壬癸"),
    **dict.fromkeys(("chineseCounting", "chineseCountingThousand", "japaneseCounting"), _IDEOGRAPHS),
}
_DEEPEST_LEVEL = 8
_PLACE = re.compile(r"%([1-9])")  # in the pattern "%1.%2", the counts of the first and second level
_MARKED = re.compile(rf"⟦({'|'.join(_SCRIPTS)}):(\d+)⟧")


def share_counters(numbering: etree._Element, parts: list[etree._Element], styles: Styles) -> None:
    """Gives Word's numbers to the items of lists that have one definition.

    Word keeps one count for all such lists, which a list may restart at its first item: "Restart at 1" puts that one
    paragraph into a new list. anydoc counts each list by itself. So each stretch of items gets a list of its own
    here, which starts where Word's count stands.
    """
    lists = {each.get(f"{W}numId"): each for each in numbering.iter(f"{W}num")}
    definitions = {each.get(f"{W}abstractNumId"): each for each in numbering.iter(f"{W}abstractNum")}
    new_ids = count(1 + max((int(key) for key in lists if key and key.isdecimal()), default=0))
    definition_of = {list_id: value(instance, "abstractNumId") for list_id, instance in lists.items()}
    if len(set(definition_of.values())) == len(lists):
        return
    items = defaultdict(list)  # by definition
    for paragraph, list_id, level in _items(parts, styles):
        if list_id in lists:
            items[definition_of[list_id]].append((paragraph, lists[list_id], level))
    for key, own in items.items():
        if key in definitions and len({instance for _, instance, _ in own}) > 1:
            counter = _Counter(definitions[key])
            previous, list_id = None, ""
            for paragraph, instance, level in own:
                if level is None:
                    level = counter.level_of(styles.lineage(value(paragraph, "pPr/pStyle")))
                counts = counter.advance(instance, level)
                if (instance, level) != previous:
                    previous, list_id = (instance, level), str(next(new_ids))
                    numbering.append(_list_starting_at(instance, list_id, counts))
                _put_in_list(paragraph, list_id, level)


class _Counter:
    """The count at each level of one definition."""

    def __init__(self, definition: etree._Element) -> None:
        self._levels = {_level_number(level): level for level in definition.iter(f"{W}lvl")}
        self._counts: dict[int, int] = {}
        # Each list, with each level that has had an item.
        self._begun: set[tuple[etree._Element, int]] = set()

    def level_of(self, lineage: list[etree._Element]) -> int:
        """The level that is tied to a paragraph's style, as the second often is to Heading 2."""
        tied = {value(level, "pStyle"): number for number, level in self._levels.items()}
        return next((tied[it] for style in lineage if (it := style.get(f"{W}styleId")) in tied), 0)

    def advance(self, instance: etree._Element, level: int) -> list[int]:
        """Counts an item of a list, and returns the counts from the top level down to its own."""
        restart = "" if (instance, level) in self._begun else _restart(instance, level)
        self._begun.add((instance, level))
        for upper in range(level):
            self._counts.setdefault(upper, self._start(upper))
        if restart.isdecimal():
            self._counts[level] = int(restart)
        else:
            self._counts[level] = self._counts.get(level, self._start(level) - 1) + 1
        for deeper in [each for each in self._counts if each > level]:
            # A level restarts after any above it, unless it names the lowest that restarts it, from 1 on.
            if level < self._setting(deeper, "lvlRestart", default=deeper):
                del self._counts[deeper]
        return [self._counts[each] for each in range(level + 1)]

    def _start(self, level: int) -> int:
        return self._setting(level, "start", default=1)

    def _setting(self, level: int, name: str, default: int) -> int:
        setting = value(self._levels[level], name) if level in self._levels else ""
        return int(setting) if setting.isdecimal() else default


def _items(parts: list[etree._Element], styles: Styles) -> Iterator[tuple[etree._Element, str, int | None]]:
    """Each paragraph that is in a list, the list's id, and its level unless the list's definition gives that."""

    @cache
    def of_style(style_id: str, name: str) -> str:
        return next(
            filter(None, (value(style, f"pPr/numPr/{name}") for style in styles.lineage(style_id))), ""
        )

    for paragraph in (paragraph for part in parts for paragraph in part.iter(f"{W}p")):
        if (properties := find(paragraph, "pPr")) is None:
            continue
        list_id, level = (
            value(properties, f"numPr/{name}") or of_style(value(properties, "pStyle"), name)
            for name in ("numId", "ilvl")
        )
        # A fallback repeats a text box for older programs.
        if list_id and next(paragraph.iterancestors("{*}Fallback"), None) is None:
            yield paragraph, list_id, min(int(level), _DEEPEST_LEVEL) if level.isdecimal() else None


def _level_number(level: etree._Element) -> int:
    return int(level.get(f"{W}ilvl", 0))


def _restart(instance: etree._Element, level: int) -> str:
    changes = instance.iter(f"{W}lvlOverride")
    return next((value(change, "startOverride") for change in changes if _level_number(change) == level), "")


def _list_starting_at(instance: etree._Element, list_id: str, counts: list[int]) -> etree._Element:
    copied = deepcopy(instance)
    copied.set(f"{W}numId", list_id)
    etree.strip_elements(copied, f"{W}startOverride")
    changes = {_level_number(change): change for change in copied.iter(f"{W}lvlOverride")}
    for level, start in enumerate(counts):
        if level not in changes:
            changes[level] = etree.SubElement(copied, f"{W}lvlOverride", {f"{W}ilvl": str(level)})
        changes[level].insert(0, etree.Element(f"{W}startOverride", {f"{W}val": str(start)}))
    return copied


def _put_in_list(paragraph: etree._Element, list_id: str, level: int) -> None:
    properties = next(paragraph.iterchildren(f"{W}pPr"))
    etree.strip_elements(properties, f"{W}numPr")
    reference = etree.SubElement(properties, f"{W}numPr")
    etree.SubElement(reference, f"{W}ilvl", {f"{W}val": str(level)})
    etree.SubElement(reference, f"{W}numId", {f"{W}val": list_id})


def keep_check_marks(numbering: etree._Element) -> None:
    """Turns each bullet that is a box or a tick into a label, since anydoc tells no bullet from another."""
    for level in numbering.iter(f"{W}lvl"):
        kind, label, fonts = find(level, "numFmt"), find(level, "lvlText"), find(level, "rPr/rFonts")
        if kind is not None and label is not None and kind.get(f"{W}val") == "bullet":
            font = "" if fonts is None else fonts.get(f"{W}ascii", "")
            if mark := check_mark(font, label.get(f"{W}val", "")):
                kind.set(f"{W}val", "decimal")
                label.set(f"{W}val", mark)


def mark_scripts(numbering: etree._Element) -> None:
    for definition in numbering:
        levels = list(definition.iter(f"{W}lvl"))
        formats = {_level_number(level) + 1: value(level, "numFmt") for level in levels}
        for level in levels:
            label = find(level, "lvlText")
            if label is not None and not is_on(level, "isLgl"):  # "legal" numbering is all in digits
                label.set(f"{W}val", _marked(label.get(f"{W}val", ""), formats))


def with_scripts(text: str) -> str:
    def written(marked: re.Match[str]) -> str:
        script, number = _SCRIPTS[marked[1]], int(marked[2])
        return script[number - 1] if 0 < number <= len(script) else marked[2]

    return _MARKED.sub(written, text)


def _marked(pattern: str, formats: dict[int, str]) -> str:
    def mark(place: re.Match[str]) -> str:
        script = formats.get(int(place[1]))
        return f"⟦{script}:{place[0]}⟧" if script in _SCRIPTS else place[0]

    return _PLACE.sub(mark, pattern)
