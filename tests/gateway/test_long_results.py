"""A long result is cut, and its rest can be read by the same caller without running the tool again."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.gateway.content import Content
from mcp_hub_mcp.gateway.paging import PAGE_CHARS, paginate
from mcp_hub_mcp.toolkit import MAX_RESULT_CHARS
from tests.gateway.support import continuation, error, pages_read, passed_on
from tests.gateway.upstream import text
from tests.support.messages import says

REPORT = "".join(f"line {number} of the 보고서\n" for number in range(3000))
IMAGE = {"type": "image", "data": "A" * 100_000, "mimeType": "image/png"}


def test_the_rest_is_read_without_running_the_tool_again(ada, upstream):
    upstream.add("export", {"content": [IMAGE, *text(REPORT)["content"]]}, read_only=False)
    results = pages_read(ada, ada.write(upstream, "export"))
    image, *texts = passed_on(results)
    assert image == IMAGE
    assert "".join(block["text"] for block in texts) == REPORT
    for result in results:
        assert sum(len(block.get("text", "")) for block in result["content"]) <= MAX_RESULT_CHARS
        assert upstream.name in result["content"][0]["text"]

    repeated = {"server_id": upstream.id, "tool": "export", "continuation": continuation(results[0])}
    assert ada.call("call_server_tool", **repeated) == results[1]
    assert len(upstream.runs) == 1


def test_nobody_else_can_read_the_rest_and_neither_can_the_store(ada, bob, product, upstream):
    following = continuation(ada.read(upstream.add("export", text(REPORT)), "export"))
    assert says(
        error(bob.call("call_read_only_tool", continuation=following)), "forwarding.unknown_continuation"
    )
    assert says(
        error(ada.call("call_read_only_tool", continuation="0" * 32 + "-2")),
        "forwarding.unknown_continuation",
    )
    stored = b"".join(file.read_bytes() for file in (product.folder / "catalog").iterdir())
    assert b"line 2999" not in stored
    assert following[:32].encode() not in stored + product.log.encode()


def test_long_structured_content_is_paged_as_text_once(ada, upstream):
    rows = {"rows": REPORT.splitlines()}
    upstream.add("twice", text(json.dumps(rows)) | {"structuredContent": rows})
    upstream.add("summary", text("3000 rows") | {"structuredContent": rows})
    for tool, opening in (("twice", ""), ("summary", "3000 rowsIts structured content:")):
        results = pages_read(ada, ada.read(upstream, tool))
        assert not any("structuredContent" in result for result in results)
        read = "".join(block["text"] for block in passed_on(results))
        assert json.loads(read.removeprefix(opening)) == rows


@pytest.mark.parametrize(
    ("texts", "structured"),
    [
        ([REPORT], {"result": REPORT}),
        ([REPORT], {"content": REPORT}),
        (REPORT.splitlines(), {"result": REPORT.splitlines()}),
        ([json.dumps({"a": REPORT}, indent=2), "7"], {"result": [{"a": REPORT}, 7]}),
        ([json.dumps([REPORT])], {"result": [REPORT]}),
    ],
    ids=range(5),
)
def test_a_value_that_an_sdk_repeats_under_one_key_comes_once(ada, upstream, texts, structured):
    content = [{"type": "text", "text": words} for words in texts]
    upstream.add("export", {"content": content, "structuredContent": structured})
    results = pages_read(ada, ada.read(upstream, "export"))
    assert "".join(block["text"] for block in passed_on(results)) == "".join(texts)
    assert says(results[0]["content"][0]["text"], "forwarding.repeated_under") == ("content" in structured)


LENGTHS = st.sampled_from([0, 1, 500, PAGE_CHARS - 31, PAGE_CHARS - 30, PAGE_CHARS, 3 * PAGE_CHARS + 7])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), LENGTHS), max_size=8))
def test_pages_fit_and_lose_no_text(shapes):
    def text_in(block):
        return block.get("resource", block)["text"]

    blocks = [
        {"type": "resource", "resource": {"uri": "file:///a", "text": str(number) * length}}
        if is_resource
        else {"type": "text", "text": str(number) * length}
        for number, (is_resource, length) in enumerate(shapes)
    ]
    pages = paginate(Content(blocks)).pages
    assert "".join(text_in(block) for page in pages for block in page) == "".join(map(text_in, blocks))
    assert all(sum(len(text_in(block)) for block in page) <= PAGE_CHARS for page in pages)
    assert all(pages) or not blocks
