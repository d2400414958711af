"""MinIO and Azurite on free loopback ports."""

import base64
import shutil
import time
from pathlib import Path

from servers.loopback import HOST, free_port
from servers.process import INSTALLED, Command, ServerProcess
from servers.stores.buckets import AzureContainer, Bucket, S3Bucket


class Emulator(ServerProcess):
    program: Path

    def create_bucket(self, name: str) -> Bucket:
        raise NotImplementedError

    def _is_ready(self) -> bool:
        try:
            self.create_bucket(f"ready-{time.time_ns()}")
        except OSError:
            return False
        return True


class Minio(Emulator):
    """The server that `scripts/setup-tool minio` installs."""

    program = INSTALLED / "minio/bin/minio"
    KEY_ID = "inlet-test"
    SECRET = "s3/Secret+of-the-tests"

    def create_bucket(self, name: str) -> S3Bucket:
        return S3Bucket(f"http://{HOST}:{self.port}", name, self.KEY_ID, self.SECRET).create()

    def _command(self) -> Command:
        options = [f"--address={HOST}:{self.port}", "--certs-dir=certs", "--quiet"]
        return [self.program, "server", "data", *options]

    def _variables(self) -> dict[str, str]:
        variables = dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
        variables |= {"MINIO_ROOT_USER": self.KEY_ID, "MINIO_ROOT_PASSWORD": self.SECRET}
        # It would otherwise take as many requests at once as it thinks that the free memory allows.
        return variables | {"MINIO_API_REQUESTS_MAX": "1000", "MINIO_DOMAIN": "localhost"}


class Azurite(Emulator):
    """The emulator that scripts/setup-tool azurite installs. It serves queues at `queue_endpoint`."""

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

    def _command(self) -> Command:
        command = [shutil.which("node") or "node", str(self.program), "--disableTelemetry", "--silent"]
        command += ["--inMemoryPersistence", "--skipApiVersionCheck"]
        for service, port in {"blob": self.port, "queue": self.queue_port, "table": 0}.items():
            command += [f"--{service}Host", HOST, f"--{service}Port", str(port)]
        return command

    def _variables(self) -> dict[str, str]:
        return {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"}
