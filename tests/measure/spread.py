"""A spread run on two clusters of unequal size, of which the larger fills with other jobs midway."""

import json
import math
import time
from datetime import datetime
from pathlib import Path

from timing import on_cluster, push, sh

POINTS, JOB_SECONDS = 32, 90
# Each cluster has 64 CPUs, so a job's CPUs set how many run at once.
SLOTS = {"hpc1": 8, "gpu1": 4}
WAVES_BEFORE_FILLING, FULL_SECONDS = 2, 1200


def main() -> None:
    for host, slots in SLOTS.items():
        Path(f"slurm/{host}").mkdir(exist_ok=True)
        header = f"#!/bin/bash\n#SBATCH --cpus-per-task={64 // slots} --mem=10 --time=3\n"
        Path(f"slurm/{host}/point.sbatch").write_text(f"{header}sleep {JOB_SECONDS}\n")
    push()
    # They are older than the run's jobs, so they go first once their time has come.
    begin = int((WAVES_BEFORE_FILLING - 0.5) * JOB_SECONDS)
    other = f"sbatch -o /dev/null -c 8 --mem=10 -t 21 --begin=now+{begin} --wrap 'sleep {FULL_SECONDS}'"
    on_cluster("hpc1", f"for _ in $(seq {SLOTS['hpc1']}); do {other}; done")

    started = time.time()
    sh(f"ct run any point --each N={','.join(map(str, range(POINTS)))} --as spread --spread --wait -y >/dev/null")
    jobs = json.loads(sh("ct show @spread --json"))["jobs"]
    took = max(datetime.fromisoformat(job["ended_at"]).timestamp() for job in jobs) - started
    on_cluster("hpc1", "scancel -u $(id -un)")

    rest = POINTS - WAVES_BEFORE_FILLING * SLOTS["hpc1"]
    best = math.ceil(rest / SLOTS["gpu1"]) * JOB_SECONDS
    alone = min(math.ceil(POINTS / SLOTS["gpu1"]) * JOB_SECONDS,
                math.ceil(POINTS / SLOTS["hpc1"]) * JOB_SECONDS + FULL_SECONDS)
    verdict = "" if took <= 1.25 * best and took < alone else "  MISSED"
    print(f"\nct run --spread --wait: {took:.0f} s, {took / best:.2f} times the best split; target 1.25; "
          f"one cluster alone needs {alone} s{verdict}")


main()
