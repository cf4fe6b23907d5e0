"""A receiver of notices on loopback, for Apprise's `json://` addresses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """It takes a notice at any path, but never answers one at a path with `silent` in it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self.notices, self.ended = f"json://127.0.0.1:{self.server_port}", [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.ended.set()
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if "silent" in self.path:
            self.server.ended.wait()
            return
        self.server.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
