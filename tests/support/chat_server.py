"""A stand-in for OpenAI's chat completions API, on loopback.

Its replies follow the API's reference as the `openai` package has it, whose types are generated from the specification
and check each one. In openai/types/chat/chat_completion.py, `finish_reason` is `length` for one that was cut off.
Its errors follow that package's README, under "Handling errors", and OpenAI's help article 5955604 on status 429.
Where a test imitates another server, it names that server, and its wording is from public reports of it.
"""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat import ChatCompletion


def completion(*texts, finish_reason="stop", **usage):
    choices = [
        {"index": index, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}
        for index, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110, **usage}
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": choices, "usage": usage}
    ChatCompletion.model_validate(body)
    return 200, body, {}


def failure(status, message="No.", param=None, code=None, **headers):
    return status, {"error": {"message": message, "type": "error", "param": param, "code": code}}, headers


def nearest_example(request):
    """Copies the form of the last example, with chatter around it."""
    forms = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    return completion(*[f"Here it is:\n```\n{forms[-1]}\n```\nAnything else?"] * request.get("n", 1))


class ChatServer(ThreadingHTTPServer):
    """It answers with each of `script` in turn, and then with `usual`. Each is a reply, or makes one from a request."""

    def __init__(self, *script, usual=nearest_example):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.usual, self.requests = list(script), usual, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "key": self.headers["Authorization"], "at": time.time()})
        reply = self.server.script.pop(0) if self.server.script else self.server.usual
        status, body, headers = reply(request) if callable(reply) else reply
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
