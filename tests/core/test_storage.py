import io
import tracemalloc

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import fs

from semparse_core.base import storage
from semparse_core.base.content import whole
from semparse_core.base.storage import Folder
from semparse_core.neural import tensor_files
from semparse_core.neural.tensor_files import fill_tensors, tensor_chunks
from tests.services.servers import free_ports

SHAPES = st.dictionaries(st.text(min_size=1, max_size=5), st.lists(st.integers(1, 5), max_size=3), max_size=4)


@given(SHAPES, st.integers(1, 64))
def test_streamed_tensor_files_are_the_librarys_format_both_ways(shapes, chunk_bytes):
    torch.manual_seed(0)
    tensors = {name: torch.randn(shape) for name, shape in shapes.items()} | {"generator": torch.arange(7).byte()}
    targets = {name: torch.zeros_like(tensor) for name, tensor in tensors.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tensor_files, "CHUNK_BYTES", chunk_bytes)
        torch.testing.assert_close(safetensors.torch.load(whole(tensor_chunks(tensors))), tensors, rtol=0, atol=0)
        theirs = safetensors.torch.save({**tensors, "unwanted": torch.ones(3)})
        assert fill_tensors(io.BytesIO(theirs), targets) == tensors.keys()
    torch.testing.assert_close(targets, tensors, rtol=0, atol=0)
    with pytest.raises(ValueError, match="cut short"):
        fill_tensors(io.BytesIO(theirs[:-1]), targets)


def test_a_state_is_never_whole_in_host_memory(tmp_path):
    folder, state = Folder.at(tmp_path), {"weights": torch.ones(64 * 2**20)}
    tracemalloc.start()
    try:
        folder.write("state", tensor_chunks(state))
        state["weights"].zero_()
        with folder.open("state") as file:
            fill_tensors(file, state)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < state["weights"].nbytes / 4 and state["weights"].all()


def test_a_file_whose_content_fails_halfway_is_not_left_behind(tmp_path):
    def chunks():
        yield b"half"
        raise RuntimeError

    with pytest.raises(RuntimeError):
        Folder.at(tmp_path).write("file", chunks())
    assert Folder.at(tmp_path).files() == []


def test_gcs_that_is_out_of_reach_fails_within_our_limit_and_not_its_own_15_minutes(monkeypatch):
    assert Folder.at("gs://anonymous@bucket/a").filesystem.__reduce__()[1][0]["retry_time_limit"].seconds == 30
    monkeypatch.setattr(storage, "_GCS_RETRY_SECONDS", 1)
    folder = Folder.at(f"gs://anonymous@bucket/a?scheme=http&endpoint_override=127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(OSError, match="Retry policy exhausted"):
        folder.read("file")


def test_s3_uploads_do_not_queue_in_memory():
    """pyarrow documents `background_writes` as the option that makes a write return before it is sent."""
    folder = Folder.at("s3://me:made-up@bucket/a?region=us-east-1&endpoint_override=127.0.0.1:1&scheme=http")
    (options,) = folder.filesystem.__reduce__()[1]
    assert (options["background_writes"], options["secret_key"], options["endpoint_override"]) == (
        False,
        "made-up",
        "127.0.0.1:1",
    )


def test_removing_a_folder_that_is_gone_with_its_last_file_succeeds(tmp_path):
    """Against Google's storage-testbench, pyarrow raises a plain OSError for a prefix with nothing under it."""

    class Bucket(fs.LocalFileSystem):
        def delete_dir(self, path):
            raise OSError("google::cloud::Status(NOT_FOUND)")

    folder = Folder(Bucket(), str(tmp_path), "gs")
    folder.remove()
    (tmp_path / "left").touch()
    with pytest.raises(OSError, match="NOT_FOUND"):
        folder.remove()
