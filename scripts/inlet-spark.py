"""Runs an inlet job on a Spark cluster; see inlet-clusters(7).

    spark-submit [SPARK OPTION]... inlet-spark.py [--inlet PROGRAM] JOB [--split NAME]... [OPTION]...

`inlet run --spread` decides what there is to do, and commits what is split. This script only has Spark give
each of its work lines to `inlet work` on some executor, and carries the results back.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from pyspark import AccumulatorParam, SparkConf, SparkContext, SparkFiles, TaskContext

DEFAULT_SPREAD = 64
EXIT_BUSY = 75
BUSY_WAIT_SECONDS = 2


def find_program(name: str) -> str:
    """The copy that --files has shipped, or else one that is installed."""
    shipped = Path(SparkFiles.get(Path(name).name))
    return str(shipped) if shipped.is_file() else name


def attempt(program: str, threads: str, results: Any, line: bytes) -> None:
    """Runs on an executor. Spark tries again if this raises."""
    with tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory()) as folder:
        command = [find_program(program), "work", "--threads", threads, "--state", f"{folder}/state.db"]
        while True:
            # Spared the signal that ends Spark's Python processes, inlet cleans up before it follows them.
            done = subprocess.run(command, input=line, capture_output=True, start_new_session=True)
            # A later attempt is likely kept out by an earlier one, which Spark kills when this one ends.
            if done.returncode != EXIT_BUSY or TaskContext.get().attemptNumber() == 0:
                break
            time.sleep(BUSY_WAIT_SECONDS)
    if done.returncode not in (0, EXIT_BUSY):
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise RuntimeError(f"inlet work ended with status {done.returncode}: {said}")
    results.add([done.stdout])


class Answers:
    """The stdin of `inlet run`, which heeds only the first answer to each work line."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def extend(self, lines: Iterable[bytes]) -> None:
        with self._lock, suppress(BrokenPipeError):
            self._pipe.writelines(lines)
            self._pipe.flush()


class Forwarding(AccumulatorParam):  # type: ignore[misc]
    """Unlike collect(), this hands over each result as its task ends, even if the job then fails."""

    def zero(self, value: object) -> list[bytes]:
        return []

    def addInPlace(self, held: Answers | list[bytes], more: list[bytes]) -> Answers | list[bytes]:
        held.extend(more)
        return held


def cause_of(failure: Exception) -> str:
    """The line that matters among Java's and Python's tracebacks."""
    for pattern in (r"^\w+Error: (.+)", r"SparkException: (.+)", r"(.+)"):
        if found := re.search(pattern, str(failure), re.MULTILINE):
            return found[1]
    return type(failure).__name__


class Launcher:
    def __init__(self, spark: SparkContext, program: str, answers: Answers) -> None:
        self._spark = spark
        self._answers = answers
        threads = spark.getConf().get("spark.task.cpus", "1")
        self._attempt = partial(attempt, program, threads, spark.accumulator(answers, Forwarding()))
        self._unsent: defaultdict[str, list[bytes]] = defaultdict(list)

    def take(self, line: bytes) -> None:
        """Each round of work lines is one Spark job."""
        said = json.loads(line)
        name = said["round"]
        if said.get("done"):
            self._unsent.pop(name, None)
            # Without Spark there is nothing left to cancel.
            with suppress(Exception):
                self._spark.cancelJobGroup(name)
            return
        self._unsent[name].append(line)
        if len(self._unsent[name]) == said["count"]:
            threading.Thread(target=self._run_round, args=(name, self._unsent.pop(name)), daemon=True).start()

    def _run_round(self, name: str, lines: list[bytes]) -> None:
        message = "Spark lost the result"
        try:
            self._spark.setJobGroup(name, f"inlet: {len(lines)} work lines")
            self._spark.parallelize(lines, len(lines)).foreach(self._attempt)
        except Exception as failure:
            message = f"Spark gave up: {cause_of(failure)}"
        error = {"message": message, "hint": "Spark's logs have each attempt"}
        self._answers.extend(
            json.dumps({"round": name, "index": index, "error": error}).encode() + b"\n"
            for index in range(len(lines))
        )


def relay_messages(spark: SparkContext, messages: IO[bytes]) -> None:
    """spark-submit joins a script's stderr to its stdout, which is for reports; Java's stays apart."""
    for line in messages:
        text = line.decode(errors="replace")
        try:
            spark._jvm.System.err.print(text)
        except Exception:
            with suppress(OSError):
                os.write(sys.stderr.fileno(), line)


def run_job(spark: SparkContext, program: str, words: list[str]) -> int:
    command = [find_program(program), "run", *words]
    # With the application's id, a driver that the cluster starts again repeats no append.
    for option, default in (("--spread", str(DEFAULT_SPREAD)), ("--run-id", spark.applicationId)):
        if not any(word.partition("=")[0] == option for word in words):
            command += [option, default]
    pipe = subprocess.PIPE
    inlet = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    assert inlet.stdin and inlet.stdout and inlet.stderr
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: inlet.send_signal(caught))
    relay = threading.Thread(target=relay_messages, args=(spark, inlet.stderr))
    relay.start()
    try:
        launcher = Launcher(spark, program, Answers(inlet.stdin))
        for line in inlet.stdout:
            if line.startswith(b'{"round":'):
                launcher.take(line)
            else:
                sys.stdout.buffer.write(line)
                sys.stdout.flush()
    except BaseException:
        inlet.terminate()
        inlet.stdout.read()
        raise
    status = inlet.wait()
    relay.join()
    return status if status >= 0 else 128 - status


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--inlet", default="inlet", metavar="PROGRAM", help="its name or path on every machine"
    )
    own, words = parser.parse_known_args()
    # Results are passed on as they come, so their sum needs no limit.
    settings = (
        SparkConf().setIfMissing("spark.driver.maxResultSize", "0").setIfMissing("spark.app.name", "inlet")
    )
    with SparkContext(conf=settings) as spark:
        try:
            return run_job(spark, own.inlet, words)
        except (FileNotFoundError, PermissionError) as error:
            parser.error(f"cannot start {own.inlet}: {error.strerror}; install it, or ship it with --files")


if __name__ == "__main__":
    sys.exit(main())
