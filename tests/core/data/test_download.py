import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from semparse_core.base.errors import InputError
from semparse_core.corpora import download
from semparse_core.corpora.catalogue import RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.data.examples import Dataset, from_pairs, questions
from semparse_core.data.splits import search_data
from tests.services.servers import free_ports

FILE = RemoteFile("owner/repo/commit/train.txt", hashlib.sha256(b"q\tf\n").hexdigest())


@pytest.fixture
def mirrored(tmp_path, monkeypatch):
    path = tmp_path / "mirror" / FILE.path
    path.parent.mkdir(parents=True)
    path.write_bytes(b"q\tf\n")
    monkeypatch.setenv("ORCH_DATA_MIRROR", str(tmp_path / "mirror"))
    return path


def test_a_file_is_fetched_once_and_again_if_the_cache_is_damaged(mirrored, tmp_path):
    fetch(FILE, tmp_path / "cache").write_bytes(b"damaged")
    fetch(FILE, tmp_path / "cache")
    mirrored.unlink()
    assert fetch(FILE, tmp_path / "cache").read_bytes() == b"q\tf\n"


def test_a_changed_file_is_refused(mirrored, tmp_path):
    mirrored.write_bytes(b"other")
    with pytest.raises(InputError, match="pinned hash"):
        fetch(FILE, tmp_path / "cache")
    assert not (tmp_path / "cache" / FILE.path).exists()


def test_a_download_is_tried_again_after_an_error_or_a_cut(tmp_path, monkeypatch):
    answers = [(503, b""), (200, b"q\t"), (200, b"q\tf\n")]

    class Flaky(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ORCH_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        try:
            assert fetch(FILE, tmp_path).read_bytes() == b"q\tf\n"
        finally:
            server.shutdown()


def test_a_failed_download_names_the_address_and_the_ways_round_it(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_RETRIES", 0)
    host = f"127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv("ORCH_DATA_MIRROR", f"http://me:hunter2@{host}")
    with pytest.raises(InputError) as caught:
        fetch(FILE, tmp_path)
    message = str(caught.value)
    assert f"http://{host}/{FILE.path}" in message and "ORCH_DATA_MIRROR" in message and "demo" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(("dev_size", "held_out"), [(0, 30), (49, 30), (50, 0)])
def test_a_small_dev_part_is_joined_by_a_seeded_share_of_train(dev_size, held_out):
    train, dev, test = (
        from_pairs((f"{part}{n}", "f") for n in range(size)) for part, size in [("t", 200), ("d", dev_size), ("x", 9)]
    )
    data = search_data(Dataset(train, dev, test), 0.15, seed=0)
    assert (data.held_out, len(data.dev)) == (held_out, dev_size + held_out)
    assert sorted(questions(data.train) + questions(data.dev)) == sorted(questions(train) + questions(dev))
    assert data == search_data(Dataset(train, dev, test), 0.15, seed=0)
