"""ct's time and memory at the usual size and at ten times it."""

import hashlib
import os
import statistics
import subprocess
import time
from pathlib import Path

from timing import LAB, PERSON, medians, on_cluster, push, seconds, sh

WATCH_SECONDS = int(os.environ.get("CT_BENCH_WATCH", "60"))


def report(work: str, args: str, less: float = 0) -> None:
    """Medians of five runs. The CPU time includes that of the ssh and git that ct waited for."""
    usage = PERSON / "usage"
    runs = []
    for _ in range(6):
        wall = seconds([os.environ["GNU_TIME"], "-o", str(usage), "-f", "%U %S %M", "ct", *args.split()])
        user, system, kilobytes = map(float, usage.read_text().split())
        runs.append((wall - less, user + system, kilobytes / 1000))
    wall, cpu, megabytes = (statistics.median(column) for column in zip(*runs[1:]))
    print(f"{work:<52}{wall:>8.2f}{cpu:>8.2f}{megabytes:>8.1f}", flush=True)


def queue() -> None:
    # With -r, real squeue prints a row for each task of one held array.
    wrapper = PERSON / "hpc1/bin/squeue"
    wrapper.write_text(f'#!/bin/sh\nexec {LAB}/slurm/squeue -r "$@"\n')
    wrapper.chmod(0o755)
    for rows in (5_000, 50_000):
        job = on_cluster("hpc1", f"sbatch --parsable -H -J a_typical_job_name -a 1-{rows} --wrap true").strip()
        assert sh("ct st all hpc1 2>/dev/null").count(f"hpc1:{job}_") == rows
        report(f"ct st all, {rows:,} rows", "st all hpc1")
        report(f"ct st all --json, {rows:,} rows", "st all hpc1 --json")
        on_cluster("hpc1", f"scancel {job}")
    wrapper.unlink()


def logs() -> None:
    log = PERSON / "big.log"
    job = on_cluster("hpc1", f"sbatch --parsable -o {log} --wrap 'sleep 600'").strip()
    while not log.exists():
        time.sleep(0.2)
    for megabytes in (100, 1000):
        sh(f"yes 'epoch 1, loss 0.123456' | head -c {megabytes}MB >{log}")
        report(f"ct log, {megabytes:,} MB", f"log hpc1:{job}")
    log.unlink()


def ledger() -> None:
    with open(".ct.toml") as file:
        settings = file.read().split("[ledger]")[0]
    digests = (hashlib.sha256(bytes(number)).hexdigest() for number in range(10_000))
    entries = (f'"slurm/hpc1/old/{number}.sbatch" = ["{digest} submitted 2026-01-01T00:00:00Z"]\n'
               for number, digest in enumerate(digests))
    Path(".ct.toml").write_text(settings + "[ledger.hpc1]\n" + "".join(entries))
    # A local origin, so that the fetch is a small and steady part.
    sh(f"git remote set-url origin {PERSON}/forge/demo.git; git config gc.auto 0; rm -r slurm; mkdir -p slurm/hpc1")
    for files in (500, 5_000):
        for number in range(files):
            Path(f"slurm/hpc1/{number}.sbatch").write_text(f"#!/bin/bash\n{'#SBATCH --time=10' * 20}\necho {number}\n")
        push()
        (fetch,) = medians(5, lambda: seconds(["git", "fetch", "-q", "origin", "main"]))
        report(f"ct new, {files:,} files, 10,000 entries, less the fetch", "new", less=fetch)


def watch() -> None:
    with subprocess.Popen(["ct", "st", "-w", "--interval", "0.2"], stdout=subprocess.DEVNULL) as watcher:
        sizes = []
        for _ in range(4):
            time.sleep(WATCH_SECONDS / 4)
            status = Path(f"/proc/{watcher.pid}/status").read_text()
            sizes.append(f"{int(status.split('VmRSS:')[1].split()[0]) / 1000:.1f}")
        watcher.terminate()
    print(f"ct st -w, {WATCH_SECONDS * 5:,} polls a cluster, MB after each quarter: {', '.join(sizes)}")


def main() -> None:
    print(f"\n{'Work':<52}{'wall s':>8}{'CPU s':>8}{'MB':>8}")
    on_cluster("hpc1", "for _ in $(seq 20); do sbatch -H -o /dev/null --wrap true; done")
    report("ct st, 20 jobs", "st")
    queue()
    logs()
    ledger()
    watch()


main()
