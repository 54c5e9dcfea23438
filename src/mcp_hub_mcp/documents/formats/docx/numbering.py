"""Two things that anydoc's numbering lacks: lists that share a count, and numbers such as 가 or ①.

anydoc counts in digits where it does not know a script. So `mark_scripts` puts the script's name around the number
in each label's pattern, and `with_scripts` replaces what comes out.
"""

import re

from lxml import etree

from mcp_hub_mcp.documents.formats.docx.xml import W, find, is_on, value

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
_PLACE = re.compile(r"%([1-9])")  # in the pattern "%1.%2", the counts of the first and second level
_MARKED = re.compile(rf"⟦({'|'.join(_SCRIPTS)}):(\d+)⟧")


def share_counters(numbering: etree._Element, users: list[etree._Element]) -> None:
    """Makes one list of those that have one definition and change nothing in it, since Word counts them as one."""
    first: dict[str, str] = {}  # by definition
    same_as = {
        instance.get(f"{W}numId"): first.setdefault(
            value(instance, "abstractNumId"), instance.get(f"{W}numId")
        )
        for instance in numbering.iter(f"{W}num")
        if find(instance, "lvlOverride") is None
    }
    for root in users:
        for reference in root.iter(f"{W}numId"):
            if shared := same_as.get(reference.get(f"{W}val")):
                reference.set(f"{W}val", shared)


def mark_scripts(numbering: etree._Element) -> None:
    for definition in numbering:
        levels = list(definition.iter(f"{W}lvl"))
        formats = {int(level.get(f"{W}ilvl", 0)) + 1: value(level, "numFmt") for level in levels}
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
