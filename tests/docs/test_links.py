import re

import pytest

from tests.docs.pages import FENCED, PAGES, text
from tests.support.product import ROOT


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", text(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text(page))):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        assert not anchor or anchor in anchors(path.name), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    unlisted = {
        page
        for page, path in PAGES.items()
        if f"({path.relative_to(ROOT).as_posix()})" not in text("README.md")
    }
    assert unlisted == {"README.md"}
