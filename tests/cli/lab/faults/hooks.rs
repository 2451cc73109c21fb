//! Wrappers around the programs that a send starts. Files in `hooks/` switch them:
//!
//! - `hold` names a call, as in `hpc1 sbatch 2 before`, which notes `held` and waits while it does.
//! - `deaf` hides ct's death from the cluster.
//! - `crowded` makes the jobs that wait for their time on gpu1 look as if they waited for room.
//! - `timeout` and `full` name a call of sbatch, which notes `failed`.

use std::fs;

use super::HOSTS;
use crate::support::{World, until};

const HOLDING: &str = r#"
count=$hooks/$host-$program
read -r n 2>/dev/null <"$count" || n=0
echo $((n += 1)) 2>/dev/null >"$count"
names() { read -r named 2>/dev/null <"$hooks/$1" && [ "$named" = "$host $program $n${2:+ $2}" ]; }
pause() {
    names hold "$1" && [ ! -e "$hooks/held" ] || return 0
    : >"$hooks/held"
    while [ -e "$hooks/hold" ]; do sleep 0.02; done
}"#;

/// The second cat takes what a dead ct no longer reads.
const SSH: &str = r#"
if [ -e "$hooks/deaf" ]; then real "$@" | { cat; cat >/dev/null; } 2>/dev/null; else real "$@"; fi"#;

/// A forecast is for a job that could start now. Both failures come once Slurm has the job. The script that writes the receipt is two processes up.
const SBATCH: &str = r#"
[ "$1" != --test-only ] || set -- "$@" --begin=now
if ! reply=$(real "$@"); then
    false
elif names timeout; then
    : >"$hooks/failed"
    echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
    false
elif names full; then
    : >"$hooks/failed"
    read -r _ _ _ script _ </proc/$PPID/stat
    prlimit --core=0 --fsize=0 --pid "$script"
    echo "$reply"
else
    echo "$reply"
fi"#;

const SQUEUE: &str = r#"
if [ "$host" = gpu1 ] && [ -e "$hooks/crowded" ]; then real "$@" | sed s/BeginTime/Resources/; else real "$@"; fi"#;

const PLAIN: &str = r#"real "$@""#;

pub fn install(world: &World) {
    wrap(world, "laptop", "git", PLAIN);
    wrap(world, "laptop", "ssh", SSH);
    for host in HOSTS {
        wrap(world, host, "sbatch", SBATCH);
        wrap(world, host, "squeue", SQUEUE);
        for program in ["git", "scontrol", "scancel"] {
            wrap(world, host, program, PLAIN);
        }
    }
    reset(world);
}

fn wrap(world: &World, host: &str, program: &str, call: &str) {
    let folder = world.path("hooks");
    let names = format!("hooks={} host={host} program={program}", folder.display());
    let body =
        format!("{names}{HOLDING}\npause before\n{call}\nstatus=$?\npause after\nexit $status");
    world.wrap(host, program, &body);
}

/// Turns every switch off, and counts calls from the start.
pub fn reset(world: &World) {
    fs::create_dir_all(world.path("hooks")).unwrap();
    for file in fs::read_dir(world.path("hooks")).unwrap() {
        fs::remove_file(file.unwrap().path()).unwrap();
    }
}

pub fn turn_on(world: &World, switch: &str, call: &str) {
    world.write(&format!("hooks/{switch}"), format!("{call}\n"));
}

pub fn turn_off(world: &World, switch: &str) {
    let _ = fs::remove_file(world.path(&format!("hooks/{switch}")));
}

pub fn has_noted(world: &World, note: &str) -> bool {
    world.path(&format!("hooks/{note}")).exists()
}

/// Until no process of this world is left on a cluster.
pub fn wait_until_idle(world: &World) {
    let homes = HOSTS.map(|host| format!("HOME={}", world.path(host).display()));
    let is_on_cluster = |process: fs::DirEntry| {
        let environment = fs::read(process.path().join("environ")).unwrap_or_default();
        let mut variables = environment.split(|&byte| byte == 0);
        variables.any(|variable| homes.iter().any(|home| home.as_bytes() == variable))
    };
    until("the old sender to end", || {
        !fs::read_dir("/proc").unwrap().flatten().any(is_on_cluster)
    });
}
