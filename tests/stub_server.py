"""A stand-in for a model server, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **more):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}], **more}, {}


class Stub(ThreadingHTTPServer):
    """An OpenAI-compatible server. `fault(path, body)` may return (status, body, headers) in place of the reply."""

    request_queue_size = 512

    @classmethod
    @contextmanager
    def running(cls):
        with cls() as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            yield server
            server.shutdown()

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.fault = lambda path, body: None
        self.listed = {"id": "tiny"}
        self.requests = []

    def prompts(self):
        """The last message of each chat request so far."""
        return [body["messages"][-1]["content"] for _, body, _ in self.requests if "messages" in body]

    def reply(self, path, body):
        if path == "/v1/models":
            return 200, {"data": [self.listed]}, {}
        if path == "/v1/embeddings":
            rows = [{"index": at, "embedding": [len(text), 1.0]} for at, text in enumerate(body["input"])]
            return 200, {"data": rows[::-1]}, {}
        if path != "/v1/chat/completions":
            return 404, {"error": {"message": "File Not Found"}}, {}
        choice = {"message": {"content": f" re: {body['messages'][-1]['content']}\n"}, "finish_reason": "stop"}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [{"token": "re", "logprob": -0.5}, {"token": ":", "logprob": -0.25}]}
        return 200, {"model": "tiny", "choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}, {}

    def handle_error(self, request, address):
        """A client that has timed out leaves a broken pipe."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append((self.path, body, {name.lower(): value for name, value in self.headers.items()}))
        status, reply, headers = self.server.fault(self.path, body) or self.server.reply(self.path, body)
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
