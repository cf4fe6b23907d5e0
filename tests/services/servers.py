"""Real PostgreSQL, MariaDB, S3 and MLflow servers on free loopback ports. The scripts here install the first three."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

LOOPBACK = "127.0.0.1"
INSTALLED_SERVICES = Path(__file__).resolve().parents[2] / ".services"
START_SECONDS = 120
STOP_SECONDS = 20


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """Yields the SQLAlchemy URL, password included, of an empty database.

    PostgreSQL refuses to run as root, and no other user can enter root's temporary folders, so
    under root `folder` holds only the log and the data lies in a temporary folder of its own.
    """
    programs = find_program("initdb").parent
    (port,) = free_ports(1)
    password = secrets.token_hex(16)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        home = folder.resolve()
        account: dict[str, Any] = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="postgres-")))
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
        data = home / "postgres-data"

        with tempfile.NamedTemporaryFile("w", dir=home) as password_file:
            print(password, file=password_file, flush=True)
            os.chown(password_file.name, account.get("user", -1), -1)
            initdb = [programs / "initdb", f"--pgdata={data}", f"--pwfile={password_file.name}"]
            initdb += ["--username=orch", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
            subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=home, **account)

        # No Unix socket (-k), whose path has a length limit, and no fsync (-F).
        command = [programs / "postgres", "-D", data, "-h", LOOPBACK, "-p", str(port), "-k", "", "-F"]
        server = ServerProcess(command, folder / "postgres.log", cwd=home, **account)
        # Its children leave the process group, so it has to end them itself: SIGQUIT does that at once.
        cleanup.callback(server.stop, signal.SIGQUIT)
        probe = [programs / "pg_isready", "--quiet", "-h", LOOPBACK, "-p", str(port), "-U", "orch"]
        server.wait_until(lambda: subprocess.run([*probe, "-d", "postgres"]).returncode == 0)
        yield f"postgresql+psycopg://orch:{password}@{LOOPBACK}:{port}/postgres"


@contextmanager
def mariadb(folder: Path) -> Iterator[str]:
    """Yields the SQLAlchemy URL, password included, of a user with every right, who may read and write any file."""
    (port,) = free_ports(1)
    password, data = secrets.token_hex(16), folder.resolve() / "mariadb-data"
    folder.mkdir(parents=True, exist_ok=True)
    common = ["--no-defaults", f"--datadir={data}", *(["--user=root"] if os.geteuid() == 0 else [])]
    install = [find_program("mariadb-install-db"), *common, "--skip-test-db", "--skip-name-resolve"]
    subprocess.run(install, check=True, capture_output=True)
    (data / "first.sql").write_text(f"GRANT ALL ON *.* TO orch@'%' IDENTIFIED BY '{password}' WITH GRANT OPTION;\n")
    command = [
        *(find_program("mariadbd"), *common, f"--bind-address={LOOPBACK}", f"--port={port}", "--skip-name-resolve"),
        "--socket=mariadb.sock",  # relative, because a socket's path has a length limit
        f"--init-file={data / 'first.sql'}",
        "--character-set-server=utf8mb4",
        "--innodb-flush-log-at-trx-commit=0",
    ]
    server = ServerProcess(command, folder / "mariadb.log", cwd=data)
    try:
        server.wait_until(lambda: "ready for connections" in (folder / "mariadb.log").read_text())
        yield f"mysql+pymysql://orch:{password}@{LOOPBACK}:{port}/mysql"
    finally:
        server.stop(signal.SIGKILL)


@contextmanager
def s3(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields an `s3://` URI with nothing under it, and the environment variables that lead a client to it."""
    data = folder.resolve() / "s3-data"
    data.mkdir(parents=True, exist_ok=True)
    parts = ("master", "volume", "filer", "s3")
    listeners = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
    environment = {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [
        find_program("weed"),
        "server",
        "-s3",
        f"-dir={data}",
        f"-ip={LOOPBACK}",
        *(f"-{listener}={port}" for listener, port in ports.items()),
        "-s3.port.iceberg=0",
        # Relative, because a socket's path has a length limit.
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
        "-master.telemetry=false",
        # The defaults expect room for volumes of 30 GB and stop writing on a nearly full disk.
        "-master.volumeSizeLimitMB=256",
        "-volume.max=64",
        "-volume.minFreeSpace=0",
    ]
    # SeaweedFS takes its only account from the AWS key variables.
    server = ServerProcess(command, folder / "s3.log", cwd=data, env=os.environ | environment)
    try:
        server.wait_until(lambda: is_listening(ports["s3.port"]))
        server.wait_until(lambda: create_writable_bucket("orch", environment))
        yield "s3://orch/studies", environment
    finally:
        server.stop(signal.SIGKILL)
        # No option moves these sockets.
        for part in parts:
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


class MlflowServer:
    """A tracking server that keeps its port, runs and artifacts when it is killed and started again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        (self._port,) = free_ports(1)
        self._server: ServerProcess | None = None
        self.url = f"http://{LOOPBACK}:{self._port}"

    def start(self) -> None:
        """Returns once the server answers. Does nothing if it is started already."""
        if self._server is not None:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        command = [
            *(sys.executable, "-m", "mlflow", "server"),
            f"--backend-store-uri=sqlite:///{self._folder / 'mlflow.db'}",
            f"--artifacts-destination={self._folder / 'mlflow-artifacts'}",
            "--serve-artifacts",
            f"--host={LOOPBACK}",
            f"--port={self._port}",
            "--workers=1",
        ]
        # A test's settings for the client must not reach the server.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
        environment |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
        self._server = ServerProcess(command, self._folder / "mlflow.log", cwd=self._folder, env=environment)
        try:
            self._server.wait_until(lambda: answers(f"{self.url}/health"))
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        """Returns once the port is closed. Does nothing if the server is not started."""
        if self._server is None:
            return
        self._server.stop(signal.SIGKILL)
        self._server = None
        # The worker that holds the port can outlive its parent by a moment.
        deadline = time.monotonic() + STOP_SECONDS
        while is_listening(self._port):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.url} is still open after SIGKILL")
            time.sleep(0.02)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()


class ServerProcess:
    """A server in a process group of its own, so that signals reach its children and nothing else."""

    def __init__(self, command: list[str | Path], log: Path, **popen_options: Any) -> None:
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **popen_options,
            )

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if (status := self._process.poll()) is not None:
                raise RuntimeError(f"The server exited with status {status}. {self._end_of_log()}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"The server was not ready after {START_SECONDS} s. {self._end_of_log()}")
            time.sleep(0.1)

    def stop(self, stop_signal: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, stop_signal)
        self._process.wait(STOP_SECONDS)

    def _end_of_log(self) -> str:
        return f"{self._log} ends:\n{self._log.read_text(errors='replace')[-3000:]}"


def find_program(name: str) -> Path:
    folders = [
        *os.get_exec_path(),
        "/usr/sbin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin")),
        *sorted(INSTALLED_SERVICES.glob("*/bin")),
    ]
    program = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if program is None:
        raise FileNotFoundError(f"{name} is not installed: run its script in tests/services")
    return Path(program).resolve()


def free_ports(count: int) -> list[int]:
    # All are held at once, so that they differ.
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def answers(url: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(url, timeout=5):
            return True
    except OSError:
        return False


def create_writable_bucket(bucket: str, environment: dict[str, str]) -> bool:
    """False while the gateway listens but the storage behind it is not ready."""
    # Without this pyarrow may ask the instance metadata service for defaults, even when given a region.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    store = S3FileSystem(
        endpoint_override=environment["AWS_ENDPOINT_URL"],
        access_key=environment["AWS_ACCESS_KEY_ID"],
        secret_key=environment["AWS_SECRET_ACCESS_KEY"],
        region=environment["AWS_REGION"],
        allow_bucket_creation=True,
        retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
    )
    try:
        store.create_dir(bucket)
        # SeaweedFS accepts the first write at once, then holds up others until it is 15 s old.
        for _ in range(2):
            with store.open_output_stream(f"{bucket}/ready") as probe:
                probe.write(b"ready")
    except OSError:
        return False
    return True
