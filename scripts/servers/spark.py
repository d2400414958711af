"""A standalone Spark cluster on loopback, from the classes that pyspark holds."""

import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from servers.loopback import HOST, free_port
from servers.process import Command, ServerProcess

# Spark starts a speculative attempt only on another host, so each worker has its own name for this one.
WORKER_HOSTS = (HOST, "localhost")
# These processes are short-lived, and mostly wait.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto -Djava.net.preferIPv4Stack=true"


class _Daemon(ServerProcess):
    """Stops with its executors, as in a power cut."""

    def __init__(self, folder: Path, variables: dict[str, str], ready: str, main: str, *arguments: str):
        super().__init__(folder)
        self._own_variables = variables
        self._ready = ready
        # The daemons' web pages cannot be turned off, but they keep to SPARK_LOCAL_IP.
        self._arguments = [f"org.apache.spark.deploy.{main}", "--webui-port", "0", *arguments]

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def stop(self) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        super().stop()

    def _command(self) -> Command:
        return ["setsid", f"{self._own_variables['SPARK_HOME']}/bin/spark-class", *self._arguments]

    def _variables(self) -> dict[str, str]:
        return self._own_variables

    def _is_ready(self) -> bool:
        return self._ready in self.log.read_text()


class Cluster:
    """A master and two workers of one core each. As a context manager, starts and stops."""

    def __init__(self, home: Path, folder: Path):
        self.home = home
        self.port = free_port()
        self.variables = {
            "PATH": os.environ["PATH"],
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
            "JDK_JAVA_OPTIONS": JAVA_OPTIONS,
        }
        place = ["--host", HOST, "--port", str(self.port)]
        self._master = _Daemon(folder / "master", self.variables, "elected leader", "master.Master", *place)
        self._workers = [self._make_worker(folder / host, host) for host in WORKER_HOSTS]

    def submit_command(self, settings: Mapping[str, str]) -> list[str]:
        """Needs `variables`."""
        own = {
            "spark.driver.host": HOST,
            "spark.ui.enabled": "false",
            "spark.executor.memory": "512m",
            # So that a small job meets both workers.
            "spark.cores.max": str(len(WORKER_HOSTS)),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        options = [word for pair in (own | dict(settings)).items() for word in ("--conf", "=".join(pair))]
        return [str(self.home / "bin/spark-submit"), "--master", f"spark://{HOST}:{self.port}", *options]

    def start_workers(self) -> None:
        """Those that are not running."""
        for worker in self._workers:
            if not worker.pid:
                worker.start()

    def kill_worker_of(self, pid: int) -> None:
        """Kills the worker that this process descends from."""
        workers = {worker.pid: worker for worker in self._workers}
        while pid not in workers:
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        workers[pid].stop()

    def __enter__(self) -> Self:
        self._master.start()
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in (*self._workers, self._master):
            daemon.stop()

    def _make_worker(self, folder: Path, host: str) -> _Daemon:
        room = ["--cores", "1", "--memory", "512m", "--work-dir", str(folder / "work")]
        place = ["--host", host, f"spark://{HOST}:{self.port}"]
        return _Daemon(folder, self.variables, "Successfully registered", "worker.Worker", *room, *place)
