"""Small helpers for WordprocessingML, in which most settings are a child element with a `val` attribute."""

from lxml import etree

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f"{{{NAMESPACE}}}"  # what lxml puts before the name of each element and attribute


def find(element: etree._Element, path: str) -> etree._Element | None:
    """The first element at a path such as `pPr/numPr`."""
    found = element
    for name in path.split(
        "/"
    ):  # lxml's own `find` takes several times as long, and this runs for every paragraph
        if (found := next(found.iterchildren(W + name), None)) is None:
            break
    return found


def value(element: etree._Element, path: str) -> str:
    """The setting at a path, or "" if there is none."""
    found = find(element, path)
    return "" if found is None else str(found.get(f"{W}val", ""))


def is_on(element: etree._Element, path: str) -> bool | None:
    """The switch at a path, or None if there is none. A switch without a value is on."""
    found = find(element, path)
    return None if found is None else found.get(f"{W}val") not in ("0", "false", "off")


def text_of(element: etree._Element) -> str:
    """The text of a paragraph or a run, with a space for each tab and line break."""
    pieces = element.iter(f"{W}t", f"{W}tab", f"{W}ptab", f"{W}br")
    return "".join((piece.text or "") if piece.tag == f"{W}t" else " " for piece in pieces)


class Styles:
    """A document's styles, each of which has the settings of the one that it is based on."""

    def __init__(self, sheets: list[etree._Element]) -> None:
        self.by_id = {
            style.get(f"{W}styleId"): style for sheet in sheets for style in sheet.iter(f"{W}style")
        }

    def lineage(self, style_id: str) -> list[etree._Element]:
        """The style, the one that it is based on, and so on."""
        found: dict[str, etree._Element] = {}
        while style_id in self.by_id and style_id not in found:
            found[style_id] = self.by_id[style_id]
            style_id = value(found[style_id], "basedOn")
        return list(found.values())

    def setting(self, style_id: str, path: str) -> etree._Element | None:
        settings = (find(style, path) for style in self.lineage(style_id))
        return next((setting for setting in settings if setting is not None), None)
