"""The real clients of Hugging Face, against a server on this machine that fails as its hub does."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.tiny_models import write_tiny_t5

COMMITS = {"first": "a" * 40, "second": "b" * 40}
# The status and X-Error-Code by which `hf_raise_for_status` in huggingface_hub tells the failures apart.
FAILURES = {"gated": (401, "GatedRepo"), "absent": (404, "RepoNotFound"), "down": (503, "")}
ASK = """
import json
from semparse_core.families.hub.access import current_revision
from semparse_core.families.hub.suitability import generator_parts

def outcome(ask):
    try:
        return ask()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

found = {name: outcome(lambda: current_revision("key", f"lab/{name}")) for name in ("gated", "absent", "down", "model")}
found["pinned"] = outcome(lambda: generator_parts("lab/model", "a" * 40)[0].dropout_rate)
found["gated in a worker"] = outcome(lambda: generator_parts("lab/gated", None))
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    models = {
        commit: Path(write_tiny_t5(folder / commit, dropout=rate))
        for commit, rate in zip(COMMITS.values(), (0.25, 0.5), strict=True)
    }

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = self.path.partition("?")[0].strip("/").split("/")
            commit = next((part for part in parts if part in models), COMMITS["second"])
            file = models[commit] / parts[-1]
            status, code = next(
                (FAILURES[part] for part in parts if part in FAILURES),
                (200, "") if file.is_file() else (404, "EntryNotFound"),
            )
            content = file.read_bytes() if status == 200 else b""
            if "tree" in parts and parts[3] == "model":  # the list of a revision's files
                listed = [
                    {"type": "file", "path": one.name, "size": one.stat().st_size, "oid": "0" * 40}
                    for one in models[commit].iterdir()
                ]
                status, code, content = 200, "", json.dumps(listed).encode()
            self.send_response(status)
            for name, value in {
                "X-Error-Code": code,
                "X-Repo-Commit": commit,
                "ETag": hashlib.sha256(content).hexdigest(),
                "Content-Length": len(content),
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(folder / "home"),
            "no_proxy": "127.0.0.1",
        }
        done = subprocess.run([sys.executable, "-c", ASK], env=os.environ | settings, capture_output=True, text=True)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("gated", ("InputError", "is a gated model", "HF_TOKEN")),
        ("gated in a worker", ("InputError", "is a gated model")),
        ("absent", ("InputError", "no such model")),
        ("down", ("Unavailable", "503")),
    ],
)
def test_each_failure_is_told_apart(outcomes, asked, said):
    assert all(part in outcomes[asked] for part in said), outcomes[asked]


def test_a_pinned_revision_is_used_after_a_newer_one_is_published(outcomes):
    assert (outcomes["model"], outcomes["pinned"]) == (COMMITS["second"], 0.25)
