"""A receiver of webhooks."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    """Answers with `statuses`, and with 200 once they are used up. `requests` has the headers and body of each."""

    def __init__(self):
        self.statuses, self.requests, self.taken = [], [], []

    @property
    def events(self):
        """The type of each event that was taken, with the ids of its servers."""
        return [(it["type"], *(subject["id"] for subject in it["data"]["subjects"])) for it in self.taken]


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            receiver.requests.append((dict(self.headers), body))
            status = receiver.statuses.pop(0) if receiver.statuses else 200
            if status == 200:
                receiver.taken.append(json.loads(body))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        receiver.url = f"http://127.0.0.1:{server.server_port}/hooks/T0/private-path"
        yield receiver
        server.shutdown()
