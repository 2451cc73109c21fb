//! What `ct run` sends, and what it prints.

use crate::support::{World, column};

#[test]
fn run_all_sends_each_new_file_once_and_prints_references() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("hpc1/deep/lr(0.1) it's", "")
        .job("gpu1/b", "")
        .write("laptop/demo/slurm/hpc1/notes.txt", "")
        .push();
    world.ct("run all").exits(2).says("-y");
    world
        .ct("run all -y")
        .ok()
        .prints_only("gpu1:5001\nhpc1:5001\nhpc1:5002\n");
    world
        .ct("run all -y")
        .ok()
        .prints_only("")
        .says("nothing new");
    assert_eq!(world.submitted("hpc1"), "a deep/lr(0.1) it's");
}

#[test]
fn a_run_takes_one_session_a_host_however_many_files() {
    let world = World::new();
    for number in 0..30 {
        world.job(&format!("hpc1/{number}"), "");
    }
    world.push().write("connections", "");
    assert_eq!(world.ct("run all -y -t hpc1").ok().lines().len(), 30);
    assert_eq!(world.read("connections"), "hpc1\n");
}

#[test]
fn named_files_are_sent_even_if_seen() {
    let world = World::new();
    world
        .ct("run hpc1 train train.sbatch slurm/hpc1/train.sbatch -y")
        .ok()
        .prints_only("hpc1:5001\n");
    let json = world
        .ct("run slurm/hpc1/train.sbatch -y --json")
        .ok()
        .json();
    assert_eq!(
        column(&json["jobs"], "ref host id name path"),
        "hpc1:5002 hpc1 5002 train.sbatch slurm/hpc1/train.sbatch"
    );
}

#[test]
fn with_one_target_it_may_be_left_out() {
    let world = World::bare();
    world.ct("init . -y --clusters hpc1").ok();
    world.ct("run train -y").ok().prints_only("hpc1:5001\n");
}

#[test]
fn mistakes_get_a_cause_and_a_next_step() {
    let world = World::new();
    for (args, status, words) in [
        ("run hcp1 train -y", 1, "did you mean hpc1?"),
        ("run hpc1 trian -y", 1, "did you mean train?"),
        ("run train -y", 1, "ct run gpu1 train"),
        ("run hpc1 train --xyz", 2, "goes in --sbatch=OPT"),
        ("st -w --interval 0", 2, "flood"),
        ("run all train", 2, "takes no files"),
        ("run hpc1 -t gpu1", 2, "-t goes with"),
        ("run", 2, "gpu1, hpc1"),
        ("run hpc1 -y", 2, "FILES"),
        ("run all -y --branch nope", 1, "git push -u origin nope"),
        ("run hpc1 train --sbatch=other.sh", 2, "not an option"),
        (
            "run hpc1 train --each A=$(seq 40 | paste -sd, -) --each B=$(seq 26 | paste -sd, -)",
            2,
            "1040 jobs",
        ),
        ("st all -a", 2, "cannot add ended"),
        ("st ws", 1, "workstation"),
        ("log -- hpc1:-1", 2, "not a job reference"),
    ] {
        world.ct(args).exits(status).says(words).prints_only("");
    }
    assert_eq!(
        column(
            &world.ct("run nope -y --json").exits(1).json()["errors"],
            "kind"
        ),
        "no_host"
    );
    assert_eq!(world.submitted("hpc1"), "");
}

#[test]
fn a_bad_host_costs_only_itself() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("gpu1/b", "")
        .push()
        .write("gpu1/.down", "ssh: Could not resolve hostname gpu1");
    world
        .ct("run all -y")
        .exits(1)
        .prints_only("hpc1:5001\n")
        .says("Could not resolve hostname");
    world
        .ct("run all -y")
        .exits(1)
        .says("nothing new for hpc1\n");
    world.ct("st").exits(1).says("no jobs on hpc1\n");
    world
        .remove("gpu1/.down")
        .ct("run all -y")
        .ok()
        .prints_only("gpu1:5001\n");
}

#[test]
fn a_refused_file_stays_new_and_the_others_go() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("hpc1/bad", "")
        .job("hpc1/c", "")
        .push();
    world.wrap(
        "hpc1",
        "sbatch",
        r#"case $* in *bad*) echo "sbatch: error: invalid partition" >&2; exit 1;; esac; real "$@""#,
    );
    world
        .ct("run all -y")
        .exits(1)
        .says("sbatch refused slurm/hpc1/bad.sbatch: sbatch: error: invalid partition");
    assert_eq!(world.submitted("hpc1"), "a c");
    assert_eq!(
        column(&world.ct("new --json").json()["files"], "path status"),
        "slurm/hpc1/bad.sbatch new"
    );
}

#[test]
fn an_unknown_outcome_is_never_sent_by_guess() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    world.wrap(
        "hpc1",
        "sbatch",
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
    );
    world
        .ct("run all -y")
        .exits(1)
        .says("unknown whether a job was made for slurm/hpc1/a.sbatch")
        .says("ct seen --forget");
    assert_eq!(
        column(&world.ct("new --json").json()["files"], "status"),
        "unknown, new"
    );
    world
        .ct("seen")
        .prints("a.sbatch unknown")
        .says("ct st -a hpc1");
    world
        .remove("hpc1/bin/sbatch")
        .ct("run all -y")
        .exits(1)
        .says("unknown");
    world.ct("run hpc1 a -y").exits(1).says("unknown");
    assert_eq!(world.submitted("hpc1"), "b");
    world.ct("seen --forget slurm/hpc1/a.sbatch").ok();
    world.ct("run all -y").ok();
    assert_eq!(world.submitted("hpc1"), "b a");
}

#[test]
fn an_unknown_outcome_can_be_settled_as_a_job() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .push()
        .wrap("hpc1", "sbatch", "echo 41; echo 42");
    world.ct("run all -y").exits(1).says("unknown");
    world.ct("seen --sent a hpc1:42").ok();
    world.ct("run all -y").ok().says("nothing new");
    world.ct("st -a").prints("hpc1:42 a.sbatch");
}

#[test]
fn repeating_an_interrupted_run_of_named_files_sends_only_the_rest() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("hpc1/b", "")
        .job("hpc1/c", "")
        .push();
    world.wrap(
        "hpc1",
        "sbatch",
        r#"real "$@"; case $* in *b.sbatch) kill -9 "$(cat ~/../pid)";; esac"#,
    );
    world
        .sh("echo $$ >../../pid; exec ct run hpc1 a b c -y")
        .exits(-1);
    world.remove("hpc1/bin/sbatch");
    world
        .ct("run hpc1 a b c -y")
        .ok()
        .prints_only("hpc1:5001\nhpc1:5002\nhpc1:5003\n")
        .says("not sent again");
    assert_eq!(world.submitted("hpc1"), "a b c");
    world.ct("run hpc1 a b c -y").ok();
    assert_eq!(world.submitted("hpc1"), "a b c a b c");
}

#[test]
fn only_pushed_work_runs_and_yes_never_pushes() {
    let world = World::new();
    world
        .job("hpc1/local", "")
        .ct("run all -y")
        .ok()
        .says("uncommitted changes in slurm/");
    world.sh("git add -A && git commit -qm local").ok();
    world.ct("run all -y").ok().says("1 commit not pushed");
    world.ct("run all").exits(2).says("-y");
    world
        .sh("git switch -qc me/try && ct run all -y")
        .ok()
        .says("you are on branch me/try");
    assert_eq!(world.submitted("hpc1"), "");
    world
        .push()
        .ct("run all -y --branch me/try")
        .ok()
        .prints_only("hpc1:5001\n");
    world
        .on("hpc1", "git branch --show-current")
        .prints_only("me/try\n");
}

#[test]
fn a_link_out_of_the_repository_or_a_huge_file_is_refused() {
    let world = World::new();
    world.job("hpc1/huge", &"#".repeat(5 << 20));
    world.sh("ln -s /etc/passwd slurm/hpc1/out.sbatch && ln -s ../gpu1/train.sbatch slurm/hpc1/in.sbatch").ok();
    world
        .push()
        .ct("run all -y")
        .exits(1)
        .says("larger than 4 MiB")
        .says("does not lead to a file that is in git");
    assert_eq!(world.submitted("hpc1"), "in");
}

#[test]
fn more_jobs_than_one_script_holds_go_in_several_calls() {
    let world = World::new();
    let sent = world
        .ct(&format!(
            "run hpc1 train -y --each N=$(seq 40 | paste -sd, -) -- {}",
            "x".repeat(5000)
        ))
        .ok();
    assert_eq!(sent.lines().len(), 40);
    assert_eq!(world.submitted("hpc1").matches("train").count(), 40);
}

#[test]
fn a_bare_number_needs_one_cluster_that_has_it() {
    let world = World::new();
    world.submit("hpc1 train");
    world.ct("kill 5001").exits(1).says("hpc1:5001");
    world.submit("gpu1 train");
    world
        .ct("kill 5001")
        .exits(1)
        .says("gpu1:5001 or hpc1:5001");
    world
        .ct("show last")
        .ok()
        .prints("gpu1:5001")
        .prints("state UNKNOWN");
}

#[test]
fn after_a_fix_an_interrupted_run_s_job_is_sent_anew() {
    let world = World::new();
    world.wrap("hpc1", "sbatch", r#"real "$@"; kill -9 "$(cat ~/../pid)""#);
    world
        .sh("echo $$ >../../pid; exec ct run hpc1 train -y")
        .exits(-1);
    world
        .remove("hpc1/bin/sbatch")
        .write("laptop/demo/code.txt", "fixed")
        .push();
    world
        .ct("run hpc1 train -y")
        .ok()
        .prints_only("hpc1:5002\n")
        .says("had sent slurm/hpc1/train.sbatch as hpc1:5001");
}

#[test]
fn the_cluster_stops_its_batch_exactly_when_the_outcome_is_unknown() {
    for (reply, squeue, goes_on) in [
        ("echo 41; echo 42", "real", false),
        ("echo 42; echo Submitted batch job 42", "real", true),
        ("echo 'sbatch: error: no' >&2; exit 1", "exit 1", true),
        (
            "echo 'Zero Bytes were transmitted or received'; exit 1",
            "real",
            false,
        ),
        ("exit 0", "real", false),
    ] {
        let world = World::new();
        world
            .job("hpc1/a", "")
            .job("hpc1/b", "")
            .push()
            .wrap("hpc1", "squeue", squeue);
        let run = world
            .wrap(
                "hpc1",
                "sbatch",
                &format!(r#"case $* in *a.sbatch) {reply} ;; *) real "$@" ;; esac"#),
            )
            .ct("run all -y");
        assert_eq!(
            (
                world.submitted("hpc1") == "b",
                !run.stderr.contains("unknown")
            ),
            (goes_on, goes_on),
            "{reply}"
        );
    }
}

#[test]
fn a_wrapper_s_refusal_is_not_believed_without_the_queue() {
    let world = World::new();
    world
        .wrap("hpc1", "squeue", "exit 1")
        .wrap("hpc1", "sbatch", "echo 'the hook failed'; exit 1");
    world.ct("run hpc1 train -y").exits(1).says("unknown");
    world.remove("hpc1/bin/squeue").ct("sync").ok();
}

#[test]
fn a_closed_pipe_hides_no_failure() {
    let world = World::new();
    world.wrap(
        "hpc1",
        "sbatch",
        "echo 'sbatch: error: invalid partition' >&2; exit 1",
    );
    for args in ["run hpc1 train -y --json", "run hpc1 train --check"] {
        world
            .sh(&format!("{{ ct {args}; echo \"status $?\" >&2; }} | true"))
            .says("status 1");
    }
}

#[test]
fn check_says_which_flags_it_leaves_out() {
    World::new()
        .ct("run hpc1 train --check --each A=1,2")
        .ok()
        .says("each file alone");
}

#[test]
fn a_script_that_is_only_on_the_laptop_is_named_as_such() {
    let world = World::new();
    world.job("hpc1/fresh", "");
    world
        .ct("run hpc1 fresh -y")
        .exits(1)
        .says("not pushed: use");
    world
        .ct("run gpu1 fresh -y")
        .exits(1)
        .lacks("not pushed: use");
}

#[test]
fn a_query_between_the_survey_and_the_send_takes_no_session_of_its_own() {
    let world = World::new();
    world
        .replay("hpc1", "captured/hpc1")
        .write("connections", "");
    world.submit("hpc1 train --after hpc1:4821");
    assert_eq!(world.read("connections"), "hpc1\n");
}
