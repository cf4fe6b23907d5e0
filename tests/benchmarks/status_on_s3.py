"""The requests and time that the status of 500 trials takes on S3: python -m tests.benchmarks.status_on_s3

The server is SeaweedFS on loopback, which tests/services/install.sh installs. A proxy before it counts the requests,
and holds each back as a bucket in the same region would.
"""

import http.client
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.store.status import read_status
from orchestrator.store.store import Store
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder
from tests.services.servers import s3
from tests.support.scripted import drain, launch, scored
from tests.support.studies import write_toy_study

TRIALS = 500
DELAY_SECONDS = 0.03


class SlowProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.target = urlsplit(target)
        self.requests = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        self.server.requests.append(self.path)
        time.sleep(DELAY_SECONDS)
        connection = http.client.HTTPConnection(self.server.target.netloc)
        connection.request(self.command, self.path, headers=dict(self.headers))
        response = connection.getresponse()
        body = response.read()
        connection.close()
        self.send_response(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if response.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = forward

    def log_message(self, *_):
        pass


def measure(title, endpoint):
    proxy = SlowProxy(endpoint)
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{proxy.server_port}"
    started = time.perf_counter()
    (search,) = read_status(Workspace.from_environment(), "toy").searches
    print(f"{title}: {len(proxy.requests)} requests, {time.perf_counter() - started:.1f} s")
    assert len(search.trials) == TRIALS
    os.environ["AWS_ENDPOINT_URL"] = endpoint


def main(folder):
    os.chdir(write_toy_study(folder).parent)
    for name in ("ORCH_HOME", "ORCH_STORAGE", "ORCH_DATABASE"):
        os.environ.pop(name, None)
    settings = ("search.sampler=random", "search.pruner=none", "search.rerun_top=0", "final.seeds=5")
    drain(launch(f"search.trials={TRIALS}", *settings), scored)
    with s3(folder) as (bucket, environment), ThreadPoolExecutor(8) as pool:
        os.environ.update(environment, ORCH_STORAGE=bucket)
        on_disk, in_bucket = Folder.at("runs/studies"), Folder.at(bucket)
        list(pool.map(lambda name: on_disk.copy_to(in_bucket, [name]), on_disk.files()))
        measure("without index.json", environment["AWS_ENDPOINT_URL"])
        store = Store(Workspace.from_environment())
        store.searches("toy")
        store.save_indexes()
        measure("with index.json", environment["AWS_ENDPOINT_URL"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
