"""moto on a free loopback port, for SQS and what feeds it. It checks no signature and no policy."""

from servers.loopback import HOST
from servers.process import INSTALLED, Command
from servers.stores.buckets import S3Bucket
from servers.stores.emulators import Emulator

REGION = "eu-west-1"


class Moto(Emulator):
    """The server that `scripts/venv moto` installs."""

    program = INSTALLED / "moto/bin/moto_server"
    KEY_ID = "moto-test"
    SECRET = "moto-s3cret-key"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def create_bucket(self, name: str) -> S3Bucket:
        bucket = S3Bucket(self.url, name, self.KEY_ID, self.SECRET, region=REGION)
        region = f"<LocationConstraint>{REGION}</LocationConstraint>"
        where = f"<CreateBucketConfiguration>{region}</CreateBucketConfiguration>"
        bucket.send("PUT", "", body=where.encode(), headers={"content-type": "application/xml"})
        return bucket

    def _command(self) -> Command:
        return [self.program, "--host", HOST, "--port", str(self.port)]

    def _variables(self) -> dict[str, str]:
        keys = {"AWS_ACCESS_KEY_ID": self.KEY_ID, "AWS_SECRET_ACCESS_KEY": self.SECRET}
        return keys | {"AWS_EC2_METADATA_DISABLED": "true"}
