"""The tools that the official suite's tool scenarios call, each with its answer."""

from tests.gateway.upstream import text

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "UklGRiQAAABXQVZF", "mimeType": "audio/wav"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."},
}


async def with_progress(context, arguments):
    for done in (0, 50, 100):
        await context.session.report_progress(done, 100)
    return text("Done.")


TOOLS = {
    "test_simple_text": text("Some text."),
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [AUDIO]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [*text("All three.")["content"], IMAGE, RESOURCE]},
    "test_error_handling": text("It failed, as it should.") | {"isError": True},
    "test_tool_with_progress": with_progress,
}
