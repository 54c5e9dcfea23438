"""A language model that follows a script, behind the four streaming APIs that the clients use.

    scripted_model.py LOG PORT CALLS

CALLS is a JSON object of tool names and their arguments, or a list of such objects, one for each step.
The model calls every offered tool whose name ends in one of those, since each client adds a prefix of
its own. Whenever it is given results, it appends all so far to LOG as a JSON line. After the last step
it says DONE.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def calls_to(tools, results):
    """(id, tool, arguments) for each of the offered tools that the script's next step names."""
    script = json.loads(sys.argv[3])
    done = len(results)
    for step in script if isinstance(script, list) else [script]:
        calls = [
            (f"call_{len(results)}_{number}", tool, arguments)
            for number, tool in enumerate(tools)
            for name, arguments in step.items()
            if tool.get("name", "").endswith(name)
        ]
        if done == 0:
            return calls
        done -= len(calls)
    return []


class AnthropicMessages:
    """Claude Code."""

    def tools(self, request):
        return request.get("tools", [])

    def results(self, request):
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]

    def events(self, calls):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": "scripted", "content": []}
        blocks = [
            (
                {"type": "tool_use", "id": call_id, "name": tool["name"], "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
            )
            for call_id, tool, arguments in calls
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "DONE"})]
        yield {"type": "message_start", "message": message | {"usage": usage}}
        for index, (block, delta) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class OpenAIResponses:
    """Codex. It offers each server's tools in a namespace, which a call must repeat."""

    def tools(self, request):
        namespaces = [tool for tool in request.get("tools", []) if tool["type"] == "namespace"]
        return [tool | {"namespace": space["name"]} for space in namespaces for tool in space["tools"]]

    def results(self, request):
        return [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]

    def events(self, calls):
        items = [
            {
                "type": "function_call",
                "call_id": call_id,
                "namespace": tool["namespace"],
                "name": tool["name"],
                "arguments": json.dumps(arguments),
            }
            for call_id, tool, arguments in calls
        ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "DONE"}]}]
        for item in items:
            yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "response"}}


class GeminiContent:
    """Gemini CLI."""

    def tools(self, request):
        return [tool for group in request.get("tools", []) for tool in group.get("functionDeclarations", [])]

    def results(self, request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def events(self, calls):
        parts = [{"functionCall": {"name": tool["name"], "args": arguments}} for _, tool, arguments in calls]
        content = {"role": "model", "parts": parts or [{"text": "DONE"}]}
        yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


class OpenAIChat:
    """Cline, Copilot CLI, OpenCode and Kilo."""

    def tools(self, request):
        return [tool["function"] for tool in request.get("tools", []) if "function" in tool]

    def results(self, request):
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]

    def events(self, calls):
        tool_calls = [
            {
                "index": index,
                "id": call_id,
                "type": "function",
                "function": {"name": tool["name"], "arguments": json.dumps(arguments)},
            }
            for index, (call_id, tool, arguments) in enumerate(calls)
        ]
        delta = {"tool_calls": tool_calls} if calls else {"content": "DONE"}
        chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}
        reason = "tool_calls" if calls else "stop"
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


APIS = {
    "/v1/messages": AnthropicMessages(),
    "/v1/responses": OpenAIResponses(),
    ":streamGenerateContent": GeminiContent(),
    "/v1/chat/completions": OpenAIChat(),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        request = json.loads(body)
        if results := api.results(request):
            with Path(sys.argv[1]).open("a", encoding="utf-8") as log:
                log.write(json.dumps(results) + "\n")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api.events(calls_to(api.tools(request), results)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
