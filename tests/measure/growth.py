"""ct's time and memory at the usual size and at ten times it."""

import hashlib
import json
import os
import pty
import select
import statistics
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import LAB, PERSON, medians, on_cluster, push, run_cases, seconds, sh

WATCH_SECONDS = int(os.environ.get("CT_BENCH_WATCH", "60"))


def report(work: str, args: str, less: float = 0, runs: int = 5) -> None:
    """Medians, after a run to warm up. The CPU time includes that of the ssh and git that ct waited for."""
    usage = PERSON / "usage"
    samples = []
    for _ in range(runs + (runs > 1)):
        wall = seconds([os.environ["GNU_TIME"], "-o", str(usage), "-f", "%U %S %M", "ct", *args.split()])
        user, system, kilobytes = map(float, usage.read_text().split())
        samples.append((wall - less, user + system, kilobytes / 1000))
    wall, cpu, megabytes = (statistics.median(column) for column in zip(*samples[-runs:]))
    print(f"{work:<52}{wall:>8.2f}{cpu:>8.2f}{megabytes:>8.1f}", flush=True)


@contextmanager
def squeue_as(arguments: str) -> Iterator[None]:
    wrapper = PERSON / "hpc1/bin/squeue"
    wrapper.write_text(f"#!/bin/sh\n{LAB}/slurm/squeue {arguments}\n")
    wrapper.chmod(0o755)
    yield
    wrapper.unlink()


def queue() -> None:
    for rows in (5_000, 50_000):
        job = on_cluster("hpc1", f"sbatch --parsable -H -J a_typical_job_name -a 1-{rows} --wrap true").strip()
        # With -r, real squeue prints a row for each task of one held array.
        with squeue_as('-r "$@"'):
            assert sh("ct st all hpc1 2>/dev/null").count(f"hpc1:{job}_") == rows
            report(f"ct st all, {rows:,} rows", "st all hpc1")
            report(f"ct st all --json, {rows:,} rows", "st all hpc1 --json")
        on_cluster("hpc1", f"scancel {job}")


def drain(terminal: int, quiet_seconds: float) -> bytes:
    output = b""
    while select.select([terminal], [], [], quiet_seconds)[0]:
        output += os.read(terminal, 65536)
    return output


def key_delays() -> list[float]:
    """From a key to the first byte of the screen that it changes."""
    terminal, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(["ct", "st", "-w"], stdin=device, stdout=device, stderr=device, env=environment):
        while b"more below" not in drain(terminal, 0.2):
            pass
        delays = []
        # Each must change the screen, or the clock's next tick passes for its answer.
        for key in "jjG  kg/typ\rjj/\x1b" * 5:
            started = time.perf_counter()
            os.write(terminal, key.encode())
            if select.select([terminal], [], [], 0.5)[0]:
                delays.append(time.perf_counter() - started)
            drain(terminal, 0.05)
        os.write(terminal, b"q")
        drain(terminal, 1)
    return delays


def keys() -> None:
    job = on_cluster("hpc1", "sbatch --parsable -H -J a_typical_job_name -a 1-5000 --wrap true").strip()
    with squeue_as('-r "$@"'):
        delays = key_delays()
    on_cluster("hpc1", f"scancel {job}")
    median, most = statistics.median(delays) * 1000, max(delays) * 1000
    print(f"ct st -w, 5,000 jobs, {len(delays)} keys: median {median:.1f} ms, slowest {most:.1f} ms", flush=True)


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
        report("ct run all -n, the same", "run all -n", less=fetch)


def watch() -> None:
    with subprocess.Popen(["ct", "st", "-w", "--interval", "0.2"], stdout=subprocess.DEVNULL) as watcher:
        sizes = []
        for _ in range(4):
            time.sleep(WATCH_SECONDS / 4)
            status = Path(f"/proc/{watcher.pid}/status").read_text()
            sizes.append(f"{int(status.split('VmRSS:')[1].split()[0]) / 1000:.1f}")
        watcher.terminate()
    print(f"ct st -w, {WATCH_SECONDS * 5:,} polls a cluster, MB after each quarter: {', '.join(sizes)}")


def history() -> None:
    job = sh("ct run hpc1 train -y 2>/dev/null").strip()
    sh(f"ct kill {job}")
    path = Path(".git/ct/history.jsonl")
    kept = path.read_text()
    last = json.loads(kept.splitlines()[-1])
    old = (last | {"id": str(10**6 + number), "token": f"t{number}", "run": 0} for number in range(100_000))
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in old) + kept)
    report("ct st, a history of 100,000 jobs", "st")
    report("ct rerun last -n, the same", "rerun last -n")
    path.write_text(kept)


def journal() -> None:
    """Another machine's, with 100 runs of 1,000 jobs. It is read once, into a project of its own."""
    job = sh("ct run hpc1 train --as model -y 2>/dev/null").strip()
    sh(f"ct kill {job}; cp -R . ../second")
    own = max((PERSON / "hpc1/.ct/journals").rglob("*.jsonl"), key=os.path.getmtime)
    lines = own.read_text().split("\n")
    header, entry = lines[1], json.loads(lines[-3])
    other = own.with_name("other.jsonl")
    with other.open("w") as file:
        print(header, file=file)
        for number in range(100_000):
            step, name = entry["entry"]["step"], f"r{number // 1000}"
            attempt = step["state"]["sending"]
            entry["entry"]["run"]["id"] = attempt["details"]["experiment"] = {"named": name}
            step["point"], step["spec"]["run_name"], attempt["token"] = str(number), name, f"t{number}"
            print(json.dumps(entry, separators=(",", ":")), file=file)
            print(json.dumps({"job": {"token": f"t{number}", "id": str(10**6 + number)}}), file=file)
    os.chdir("../second")
    report(f"ct sync, first with a journal of {other.stat().st_size / 1e6:.0f} MB", "sync hpc1", runs=1)
    assert len(list(Path(".git/ct/runs").glob("named.r[0-9]*"))) == 100
    for args in ("st", "sync", "run hpc1 train -y", "show @model"):
        report(f"ct {args}, 100,000 jobs in a journal", args)
    os.chdir("../demo")
    other.unlink()
    sh("rm -rf ../second")


def array_logs() -> None:
    job = on_cluster("hpc1", f"cd {PERSON}; sbatch --parsable -H -a 1-10000 -o tasks/%a.out --wrap true").strip()
    (PERSON / "tasks").mkdir()
    for task in range(1, 10_001):
        (PERSON / f"tasks/{task}.out").write_text("done\n")
    with squeue_as('-r "$@" | sed s/PENDING/RUNNING/'):
        report("ct log, an array of 10,000 tasks", f"log hpc1:{job}")
    on_cluster("hpc1", f"scancel {job}")


def large_run() -> None:
    values = ",".join(map(str, range(1000)))
    sh(f"ct run hpc1 train --each N={values} --as large -y >/dev/null 2>&1")
    report("ct st, a run of 1,000 points", "st")
    report("ct show @large", "show @large")
    for job in on_cluster("hpc1", "squeue -h -o %i").split():
        (PERSON / f"hpc1/demo/logs/train-{job}.out").write_text(f"val_loss={job} acc=0.9\n" * 100)
    with squeue_as('"$@" | sed s/PENDING/RUNNING/'):
        table = sh("ct show @large --metric acc")
        assert table.count(" 0.9") == 1000, table[:1000]
        report("ct show @large, two metrics", "show @large --min val_loss --metric acc")
    report("ct kill @large, once", "kill @large", runs=1)


def many_hosts() -> None:
    hosts = [f"h{number}" for number in range(200)]
    ssh_config = Path.home() / ".ssh/config"
    ssh_config.write_text(ssh_config.read_text().replace("Host hpc1", f"Host hpc1 {' '.join(hosts)}"))
    config = PERSON / "many.toml"
    config.write_text(f"clusters = {json.dumps(hosts)}")
    wall = seconds(["bash", "-c", f"ulimit -n 256; CT_CONFIG={config} ct st"])
    print(f"{'ct st, 200 new connections, 256 open files':<52}{wall:>8.2f}", flush=True)
    sh(f"CT_CONFIG={config} ct login --close 2>/dev/null")


def main() -> None:
    print(f"\n{'Work':<52}{'wall s':>8}{'CPU s':>8}{'MB':>8}")
    on_cluster("hpc1", "for _ in $(seq 20); do sbatch -H -o /dev/null --wrap true; done")
    report("ct st, 20 jobs", "st")
    run_cases([keys, queue, logs, array_logs, large_run, history, many_hosts, watch, journal, ledger])


main()
