"""A chat server on loopback that says what a test tells it to."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test/0123456789abcdef"
USAGE = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 40}


def says(content, ending="stop", usage=USAGE, **more):
    text = content if isinstance(content, str | None) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text, **more}, "finish_reason": ending}
    return 200, {"choices": [choice], "usage": usage}, {}


def fails(status, message, **headers):
    return status, {"error": {"message": message}}, headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(request)
        self.server.seen = self.path, self.headers["Authorization"]
        if not self.server.script:  # It dies.
            return
        status, body, headers = self.server.script.pop(0)
        data = body if isinstance(body, bytes) else json.dumps(body).replace("/", "\\/").encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.asked = [], []
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY, "PLANPACT_LLM_MODEL": "m"}

    def prompt(self, number):
        return self.asked[number]["messages"][-1]["content"]
