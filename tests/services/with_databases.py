"""Runs a command with PostgreSQL and MariaDB at the URLs in ORCH_TEST_POSTGRES and ORCH_TEST_MYSQL."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.services.servers import mariadb, postgres

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, postgres(Path(folder)) as first, mariadb(Path(folder)) as second:
        urls = {"ORCH_TEST_POSTGRES": first, "ORCH_TEST_MYSQL": second}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
