import httpx2
import pytest

from mcp_hub_mcp.probe import Command, Endpoint
from mcp_hub_mcp.probe.quoting import WINDOW, Quoter
from tests.probe.samples import SECRET, hide

quote = Quoter(hide)


def test_terminal_controls_are_removed_and_cannot_disguise_a_secret():
    text = f"\x1b]0;title\x07\x1b[31mkey\x1b[0m\x08\x9b\u202e {SECRET[:9]}\x1b[1m{SECRET[9:]}"
    assert quote.line(text) == "key ***"


@pytest.mark.parametrize("shift", range(0, len(SECRET) + 1, 4))
def test_no_cut_leaves_a_part_of_a_secret(shift):
    blank = " " * (WINDOW - shift)
    assert "s3c" not in quote.line("x" * (200 - shift) + SECRET)
    assert "s3c" not in quote.line(blank + SECRET)
    assert "def" not in quote.last_lines((SECRET + blank).encode())
    assert "def" not in quote.last_lines((SECRET + "x" * (2000 - shift)).encode())


def test_a_long_text_without_spaces_is_still_quoted():
    assert quote.line("あ" * 2 * WINDOW) == "あ" * 199 + "…"
    assert quote.last_lines(b"x" * 2 * WINDOW) == "…" + "x" * 2000


def test_a_url_loses_its_password_and_query():
    url = httpx2.URL(f"https://me:word@example.test/{SECRET}/mcp?key=other")
    assert quote.url(url) == "https://example.test/***/mcp"


def test_a_printed_target_shows_no_secret():
    assert SECRET not in repr(
        [Command("x", (SECRET,), {"KEY": SECRET}), Endpoint(SECRET, "auto", {"K": SECRET})]
    )
