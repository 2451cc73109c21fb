"""What the parts of the benchmark share. They run in the laptop's project."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

Command = list[str]

LAB = Path(os.environ["CT_LAB"])
PERSON = Path.home().parent
# The floor's own masters, since ct's are ct's business.
MASTER = ["-oControlMaster=auto", f"-oControlPath={PERSON}/floor-%n", "-oControlPersist=10m"]
SSH = ["ssh", "-T", *MASTER]


def run_cases(cases: list[Callable[[], None]]) -> None:
    """All, or those that CT_BENCH_CASES names."""
    chosen = os.environ.get("CT_BENCH_CASES", "").split()
    for case in cases:
        if not chosen or case.__name__ in chosen:
            case()


def sh(line: str) -> str:
    return subprocess.run(["bash", "-ec", line], check=True, stdout=subprocess.PIPE, text=True).stdout


def on_cluster(cluster: str, line: str) -> str:
    """Past ssh, for setting the scene."""
    return sh(f"export SLURM_CONF={LAB}/{cluster}/slurm.conf PATH={LAB}/slurm:$PATH "
              f"LD_LIBRARY_PATH=$(cat {LAB}/libraries); {line}")


def push() -> None:
    sh("git add -A; git commit -q --allow-empty -m more; git push -q")


def seconds(*commands: Command) -> float:
    """The wall time of the commands, run side by side."""
    quiet = subprocess.DEVNULL
    started = time.perf_counter()
    children = [subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) for command in commands]
    for child, command in zip(children, commands):
        if child.wait():
            raise SystemExit(f"{command} ended with status {child.returncode}")
    return time.perf_counter() - started


def medians(runs: int, *measures: Callable[[], float]) -> list[float]:
    """Takes turns, so that a busy moment hits each measure alike. The first turn only warms up."""
    turns = [[measure() for measure in measures] for _ in range(runs + 1)]
    return [statistics.median(column) for column in zip(*turns[1:])]
