"""MinIO and Azurite on free loopback ports. Each ends when this process does, however that happens."""

import base64
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Self

from servers.postgres import HOST, free_port
from servers.stores.buckets import AzureContainer, Bucket, S3Bucket

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inlet"


class Emulator:
    """As a context manager, starts and stops."""

    program: Path

    def __init__(self, folder: Path):
        self.folder = folder
        self.port = free_port()
        self.log = folder / "server.log"

    def create_bucket(self, name: str) -> Bucket:
        raise NotImplementedError

    def _command(self) -> tuple[list[str], dict[str, str]]:
        raise NotImplementedError

    def __enter__(self) -> Self:
        command, variables = self._command()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                cwd=self.folder,
                env={"PATH": os.defpath, "HOME": str(self.folder), **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 120
        while True:
            try:
                self.create_bucket(f"ready-{time.time_ns()}")
                return self
            except OSError as error:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.__exit__()
                    raise RuntimeError(f"{self.program} did not start:\n{self.log.read_text()}") from error
            time.sleep(0.05)

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()


class Minio(Emulator):
    """The server that `scripts/setup-conda minio` installs."""

    program = INSTALLED / "minio/bin/minio"
    KEY_ID = "inlet-test"
    SECRET = "s3/Secret+of-the-tests"

    def create_bucket(self, name: str) -> S3Bucket:
        return S3Bucket(f"http://{HOST}:{self.port}", name, self.KEY_ID, self.SECRET).create()

    def _command(self) -> tuple[list[str], dict[str, str]]:
        command = [str(self.program), "server", "data", f"--address={HOST}:{self.port}", "--certs-dir=certs"]
        variables = dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
        variables |= {"MINIO_ROOT_USER": self.KEY_ID, "MINIO_ROOT_PASSWORD": self.SECRET}
        # It would otherwise take as many requests at once as it thinks that the free memory allows.
        variables |= {"MINIO_API_REQUESTS_MAX": "1000", "MINIO_DOMAIN": "localhost"}
        return [*command, "--quiet"], variables


class Azurite(Emulator):
    """The emulator that scripts/setup-azurite installs. It serves queues at `queue_endpoint`."""

    program = INSTALLED / "azurite/node_modules/azurite/dist/src/azurite.js"
    ACCOUNT = "inlettest"
    KEY = base64.b64encode(b"the account key of the tests >>>???").decode()

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.queue_port = free_port()
        self.queue_endpoint = f"http://{HOST}:{self.queue_port}/{self.ACCOUNT}"

    def create_bucket(self, name: str) -> AzureContainer:
        return AzureContainer(
            f"http://{HOST}:{self.port}/{self.ACCOUNT}", name, self.ACCOUNT, self.KEY
        ).create()

    def _command(self) -> tuple[list[str], dict[str, str]]:
        command = [shutil.which("node") or "node", str(self.program), "--disableTelemetry", "--silent"]
        command += ["--inMemoryPersistence", "--skipApiVersionCheck"]
        for service, port in {"blob": self.port, "queue": self.queue_port, "table": 0}.items():
            command += [f"--{service}Host", HOST, f"--{service}Port", str(port)]
        return command, {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"}
