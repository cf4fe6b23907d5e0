"""Downloads pinned files, checks their hashes, and caches them."""

import logging
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import RemoteFile

DEFAULT_HOST = "https://raw.githubusercontent.com"
_RETRIES = 3  # pooch waits 1, 2 and 3 seconds before them


def fetch(file: RemoteFile, cache: Path) -> Path:
    """Download a file unless it is cached, and return its path. `cache` is laid out as a mirror is."""
    import pooch  # slow to import, and not needed for parsing

    host = (os.environ.get("ORCH_DATA_MIRROR") or DEFAULT_HOST).rstrip("/").removeprefix("file://")
    address = f"{host}/{file.path}"
    target = cache / file.path
    pooch.get_logger().setLevel(logging.WARNING)
    remote = "://" in host
    files = pooch.Pooch(
        cache, f"{host}/", {file.path: f"sha256:{file.sha256}"}, retry_if_failed=_RETRIES if remote else 0
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        files.fetch(file.path, downloader=pooch.HTTPDownloader(timeout=30) if remote else _copy)
    except (OSError, ValueError) as error:
        login = urlsplit(address).netloc.rpartition("@")[0]
        cause = "its content does not have the pinned hash" if type(error) is ValueError else _cause(error)
        shown_address = address.replace(login + "@", "") if login else address
        raise InputError(
            f"Could not get {shown_address}: {cause}.\n"
            "Set ORCH_DATA_MIRROR to a folder or URL that holds OWNER/REPO/COMMIT/PATH, "
            "or try `orch study run demo`, which needs no network."
        ) from None
    return target


def _copy(source: str, target: str, _: object) -> None:
    shutil.copyfile(Path(source).expanduser(), target)


def _cause(error: Exception) -> str:
    # The text of an HTTP error repeats the address, with any password in it.
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__
