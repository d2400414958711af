"""The benchmark's command line. The report goes to stdout and progress to stderr."""

import argparse
import os
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from bench import report, sqlserver
from bench.data import open_data
from bench.environments import isolate
from bench.runner import run_workload
from bench.tables import LINEITEM, WIDE
from bench.tools import EXECUTABLE, INLET
from bench.workloads import SQLSERVER, WORKLOADS
from servers.postgres import PASSWORD

_CORES = 2
_WORKLOAD_NAMES = [workload.name for workload in WORKLOADS]
_TOOL_NAMES = list(dict.fromkeys(tool.name for workload in WORKLOADS for tool in workload.tools))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench/run",
        description="Times inlet against its peers and prints Markdown tables.",
        epilog=f"Workloads: {', '.join(_WORKLOAD_NAMES)}. Tools: {', '.join(_TOOL_NAMES)}.",
    )
    add = parser.add_argument
    add("-w", "--workloads", default="*", metavar="NAMES", help="names or patterns, separated by commas")
    add("-t", "--tools", default="*", metavar="NAMES", help="the same for tools")
    add("-s", "--scale", type=float, default=1, help="1, the default, is 6 million rows of lineitem")
    add("-r", "--repeats", type=int, default=3, help="runs of each tool (default 3)")
    # Not under the home folder, which the server's user cannot enter when that is root's.
    folder = Path(f"/var/tmp/inlet-bench-{os.geteuid()}")
    add(
        "--data",
        type=Path,
        default=folder,
        help=f"the folder, on disk, that keeps the data (default {folder})",
    )
    add(
        "--exec",
        nargs=argparse.REMAINDER,
        help="instead run the command that follows, with the tables at $URL and in $CSV_DIR",
    )
    arguments = parser.parse_args()
    if arguments.scale <= 0 or arguments.repeats <= 0:
        parser.error("the scale and the repeats must be above 0")
    arguments.data = arguments.data.absolute()
    arguments.workloads = _choose(parser, arguments.workloads, _WORKLOAD_NAMES)
    # Its server is outside the network in which the other workloads run.
    if sqlserver.URL and SQLSERVER.name in arguments.workloads:
        arguments.workloads = {SQLSERVER.name}
    elif arguments.workloads == {SQLSERVER.name}:
        parser.error(f"{SQLSERVER.name} needs a server: set INLET_BENCH_SQLSERVER_URL")
    else:
        arguments.workloads.discard(SQLSERVER.name)
    arguments.tools = _choose(parser, arguments.tools, _TOOL_NAMES)
    return arguments


def _choose(parser: argparse.ArgumentParser, patterns: str, names: list[str]) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns.split(","):
        matches = [name for name in names if fnmatch(name, pattern)]
        if not matches:
            parser.error(f"'{pattern}' matches none of: {', '.join(names)}")
        chosen.update(matches)
    return chosen


def _run_with_data(command: list[str], folder: Path, scale: float) -> int:
    with open_data(folder) as data:
        data.url(WIDE, scale)
        variables = {
            "URL": data.url(LINEITEM, scale),
            "PGPASSWORD": PASSWORD,
            "CSV_DIR": str(data.csv(LINEITEM, scale).parent),
        }
        return subprocess.run(command, env=os.environ | variables).returncode


def main() -> int:
    """Fails if inlet does, or if it writes other rows than the source's. A missed target is only reported."""
    arguments = _parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:_CORES])
    if arguments.exec:
        return _run_with_data(arguments.exec, arguments.data, arguments.scale)
    if INLET.name in arguments.tools and not EXECUTABLE.exists():
        raise SystemExit(f"error: {EXECUTABLE} does not exist; run make")

    plan = [
        (workload, tools)
        for workload in WORKLOADS
        if workload.name in arguments.workloads
        and (tools := [tool for tool in workload.tools if tool.name in arguments.tools])
    ]
    if not plan:
        raise SystemExit("error: none of those tools runs any of those workloads")
    if SQLSERVER.name not in arguments.workloads:
        isolate({"tpchgen"} | {tool.environment for _, tools in plan for tool in tools if tool.environment})
    with open_data(arguments.data) as data:
        results = {
            workload.name: run_workload(workload, tools, data, arguments.scale, arguments.repeats)
            for workload, tools in plan
        }
        print(report.render([workload for workload, _ in plan], results, data, arguments.scale))
    ours = [by_tool[INLET.name] for by_tool in results.values() if INLET.name in by_tool]
    return int(any(result.failure or not result.same_rows for result in ours))


if __name__ == "__main__":
    sys.exit(main())
