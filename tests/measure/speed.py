"""ct's wall time beside the least that plain ssh needs for the same work."""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import LAB, MASTER, PERSON, SSH, Command, medians, on_cluster, push, run_cases, seconds, sh

CLUSTERS = ["hpc1", "gpu1"]
BATCHES = itertools.count()


def compare(work: str, target: float, runs: int, ct: Callable[[], float], floor: Callable[[], float]) -> None:
    ours, least = medians(runs, ct, floor)
    verdict = "" if ours / least <= target else "  MISSED"
    print(f"{work:<44}{ours * 1000:>8.1f}{least * 1000:>9.1f}{ours / least:>7.2f}{target:>8}{verdict}", flush=True)


def compare_commands(work: str, target: float, ct: str, floor: list[Command], runs: int = 21) -> None:
    compare(work, target, runs, lambda: seconds(["ct", *ct.split()]), lambda: seconds(*floor))


def squeue(hosts: list[str]) -> list[Command]:
    return [[*SSH, host, "squeue"] for host in hosts]


def push_new_files() -> None:
    batch = next(BATCHES)
    for host, number in itertools.product(CLUSTERS, range(50)):
        path = Path(f"slurm/{host}/many/{number}.sbatch")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/bash\n#SBATCH --hold\necho {batch}\n")
    push()


def run_all() -> float:
    push_new_files()
    return seconds(["ct", "run", "all", "-y"])


def pull_and_loop() -> float:
    push_new_files()
    loop = "cd demo && git pull -q && for file in slurm/{}/many/*; do sbatch $file; done"
    return seconds(*([*SSH, host, f"sh -c '{loop.format(host)}'"] for host in CLUSTERS))


def twenty_hosts() -> None:
    hosts = [f"c{number}" for number in range(20)]
    config = Path.home() / ".ssh/config"
    config.write_text(config.read_text().replace("Host hpc1\n", f"Host hpc1 {' '.join(hosts)}\n"))
    sh(f"ct init --clusters {','.join(hosts)} 2>/dev/null")
    compare_commands("ct st, 20 hosts", 1.2, "st", squeue(hosts))
    sh(f"ct login --close 2>/dev/null; ct init --clusters {','.join(CLUSTERS)} 2>/dev/null")


def slow_login() -> None:
    profile = PERSON / "hpc1/.profile"
    kept = profile.read_text()
    profile.write_text(kept + "sleep 1\n")
    floor = [[*SSH, "hpc1", "bash -lc 'cd demo; sbatch slurm/hpc1/train.sbatch'"]]
    compare_commands("The same, where login files take 1 s", 1.2, "run hpc1 train -y", floor, runs=5)
    profile.write_text(kept)


def snapshot() -> None:
    Path("many").mkdir()
    for number in range(500):
        Path(f"many/{number}.py").write_text(f"print({number})\n" * 100)
    push()

    def after_edit(command: Command) -> float:
        Path("many/0.py").write_text(f"print({next(BATCHES)})\n")
        return seconds(command)

    ssh = " ".join(SSH)
    by_hand = f"rsync -a --exclude .git -e '{ssh}' ./ hpc1:copy/ && {ssh} hpc1 'cd copy; sbatch slurm/hpc1/train.sbatch'"
    compare("ct run --wip, one line among 500 files", 1.25, 11,
            lambda: after_edit(["ct", "run", "hpc1", "train", "--wip", "-y"]), lambda: after_edit(["sh", "-c", by_hand]))
    sh("git checkout -q .")


def edit_loop() -> None:
    """How long after `srun` the first line and the prompt come, for jobs of 4 to 20 s."""
    Path("slurm/hpc1/loop.sbatch").write_text(f'#!/bin/bash\n{sys.executable} loop.py\n')
    Path("loop.py").touch()
    push()
    ssh = " ".join(SSH)
    by_hand = f"rsync -a --exclude .git -e '{ssh}' ./ hpc1:copy/ && {ssh} hpc1 'cd copy; srun -u {sys.executable} -u loop.py'"
    first_lines, prompts = [], []
    for length in (4, 7, 9, 12, 14, 17, 20):
        Path("loop.py").write_text(f"import time\nfor step in range({length}):\n    print('step', step)\n    time.sleep(1)\n")
        ours = first_line_and_end(["ct", "run", "hpc1", "loop", "--wip", "-f", "-y"])
        least = first_line_and_end(["sh", "-c", by_hand])
        first_lines.append(ours[0] - least[0])
        prompts.append(ours[1] - least[1])
    for what, delays, target in (("first line", first_lines, 2), ("prompt", prompts, 4)):
        delay = statistics.median(delays)
        verdict = "" if delay <= target else "  MISSED"
        print(f"ct run --wip -f, {what}: {delay:+.1f} s beside srun, at most {max(delays):+.1f}; target {target}{verdict}")
    sh("git checkout -q .")


def first_line_and_end(command: Command) -> tuple[float, float]:
    started = time.perf_counter()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert child.stdout
    arrivals = [time.perf_counter() - started for line in child.stdout if line.startswith(b"step")]
    assert child.wait() == 0
    return arrivals[0], time.perf_counter() - started


def metrics() -> None:
    """Each turn forgets the numbers that ct has kept."""
    Path("slurm/hpc1/quick.sbatch").write_text(f"#!/bin/bash\n#SBATCH --output={PERSON}/logs/%j.out\n")
    push()
    sh(f"ct run hpc1 quick --each N={','.join(map(str, range(100)))} --as logs -y --wait >/dev/null 2>&1")
    epoch = "".join(f"step {step} loss=0.{step:06} lr=3e-4 tokens/s=51234\n" for step in range(1000)) + "val_loss=0.31\n"
    for log in (PERSON / "logs").iterdir():
        log.write_text(epoch * (10**7 // len(epoch)))
    assert sh("ct show @logs --min val_loss").count("0.31") == 100

    def afresh(label: str) -> float:
        shutil.rmtree(".git/ct/results")
        return seconds(["ct", "show", "@logs", "--min", label])

    for work, label, runs in (("on one line in 1,000", "val_loss", 5), ("on every line", "loss", 1)):
        compare(f"100 logs of 10 MB, {work}", 1.5, runs, partial(afresh, label),
                partial(seconds, [*SSH, "hpc1", f"grep {label} {PERSON}/logs/*"]))
    shutil.rmtree(PERSON / "logs")


def transfers(what: str, target_ratio: float, files: int, size: int, runs: int) -> None:
    """Both ways, each time into a new folder."""
    source, target = PERSON / "source", PERSON / "target"
    source.mkdir()
    for number in range(files):
        (source / str(number)).write_bytes(os.urandom(size))

    def timed(line: str) -> float:
        target.mkdir()
        took = seconds(["bash", "-c", line])
        assert sum(path.is_file() and path.stat().st_size == size for path in target.rglob("*")) == files
        shutil.rmtree(target)
        return took

    ssh, scp = f"{' '.join(SSH)} hpc1", f"scp -O -r -S ssh {' '.join(MASTER)}"
    gets = [f"{ssh} tar -C {PERSON} -cf - source | tar -C {target} -xf -"]
    puts = [f"tar -C {PERSON} -cf - source | {ssh} tar -C {target} -xf -"]
    # scp waits two round trips for each file, so it can only win with one.
    if files == 1:
        gets.append(f"{scp} hpc1:{source} {target}")
        puts.append(f"{scp} {source} hpc1:{target}")
    compare(f"ct get, {what}", target_ratio, runs, lambda: timed(f"cd {target}; ct get hpc1:{source}"),
            lambda: min(map(timed, gets)))
    compare(f"ct put, {what}", target_ratio, runs, lambda: timed(f"ct put {source} hpc1:{target}/"),
            lambda: min(map(timed, puts)))
    shutil.rmtree(source)


def small_files() -> None:
    transfers("10,000 files of 1 KB", 1.2, 10_000, 1000, runs=5)


def large_file() -> None:
    transfers("one file of 1 GB", 1.1, 1, 10**9, runs=1)


def help_text() -> None:
    """Against ssh itself, not the lab's wrapper around it."""
    os.environ["LD_LIBRARY_PATH"] = (LAB / "libraries").read_text().strip()
    ssh = (LAB / "slurm/squeue").resolve().with_name("ssh")
    compare_commands("ct --help", 1, "--help", [[str(ssh), "-V"]], runs=101)
    del os.environ["LD_LIBRARY_PATH"]


def queries() -> None:
    hold = "sbatch -H -o /dev/null --wrap true"
    on_cluster("hpc1", hold)
    compare_commands("ct st, two clusters, 1 job", 1.1, "st", squeue(CLUSTERS))
    twenty_hosts()
    compare_commands("ct sync, nothing to pull", 1.35, "sync", squeue(CLUSTERS))
    for cluster, jobs in zip(CLUSTERS, (49, 50)):
        on_cluster(cluster, f"for _ in $(seq {jobs}); do {hold}; done")
    compare_commands("ct st, two clusters, 100 jobs", 1.1, "st", squeue(CLUSTERS))


def one_job() -> None:
    floor = [[*SSH, "hpc1", "cd demo; sbatch slurm/hpc1/train.sbatch"]]
    compare_commands("ct run HOST FILE -y, commit already there", 1.8, "run hpc1 train -y", floor)


def new_files() -> None:
    compare("ct run all -y, 100 new files, two clusters", 1.1, 5, run_all, pull_and_loop)


def main() -> None:
    print(f"{'Work':<44}{'ct ms':>8}{'floor ms':>9}{'ratio':>7}{'target':>8}")
    run_cases([queries, one_job, slow_login, snapshot, edit_loop, new_files, metrics, small_files, large_file, help_text])
    for cluster in CLUSTERS:
        on_cluster(cluster, "scancel -u $(id -un)")


main()
