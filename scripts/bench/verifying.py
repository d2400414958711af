"""`inlet verify` on a table that has just been loaded, beside that load."""

import subprocess

from bench import tools
from bench.tools import EXECUTABLE, Command, Job, Tool


def _verify(job: Job) -> list[Command]:
    """Loads the table first, which is not timed."""
    [load] = tools.INLET.commands(job)
    tasks = job.folder / "tasks.jsonl"
    with tasks.open("w") as plan:
        subprocess.run([*load, "--plan"], env=job.variables, stdout=plan, check=True)
    subprocess.run(load, env=job.variables, stdout=subprocess.DEVNULL, check=True)
    return [[EXECUTABLE, "verify", tasks]]


INLET = Tool("inlet", "inlet verify", "Delta", _verify)
LOAD = Tool("load", "a full load", "Delta", tools.INLET.commands)
