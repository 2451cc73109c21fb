//! Sites' wrappers and login files, odd logs, and the pace of polling.

use crate::support::{World, column, until};

fn captured() -> World {
    let world = World::new();
    world.replay("hpc1", "captured/hpc1");
    world
}

#[test]
fn a_job_that_is_preempted_at_one_look_may_be_live_at_the_next() {
    let world = captured();
    let preempted_once = r#"[ -e ~/seen ] && state=COMPLETED || state=PREEMPTED
        case $* in *-V) ;; *) touch ~/seen ;; esac; real "$@" | sed "s/RUNNING/$state/""#;
    world
        .wrap("hpc1", "squeue", preempted_once)
        .ct("wait hpc1:4821")
        .ok()
        .prints("COMPLETED")
        .lacks("PREEMPTED");
    world.wrap("hpc1", "squeue", r#"real "$@" | sed s/RUNNING/PREEMPTED/"#);
    world.ct("wait hpc1:4821").exits(1).prints("PREEMPTED");
}

#[test]
fn a_host_s_poll_setting_is_a_floor_for_the_interval() {
    let world = captured();
    world.append(
        "laptop/.config/ct/config.toml",
        "\n[hosts.hpc1]\npoll = 3600\n",
    );
    let mut watcher = world.write("connections", "").spawn("st -w --interval 0.1");
    until("some polls of the other host", || {
        world.read("connections").matches("gpu1").count() > 4
    });
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert_eq!(world.read("connections").matches("hpc1").count(), 1);
    world
        .append("laptop/.config/ct/config.toml", "[hosts.hcp1]\npoll = 60\n")
        .ct("st")
        .ok()
        .says("did you mean hpc1?");
}

#[test]
fn a_wait_under_nohup_outlives_its_terminal() {
    let world = captured();
    let mut waiter = world
        .command("exec nohup ct wait hpc1:4821 >../out 2>../err")
        .spawn()
        .unwrap();
    until("the first answer", || {
        world.read("laptop/err").contains("1 running")
    });
    world.sh(&format!("kill -HUP {}", waiter.id())).ok();
    world.wrap("hpc1", "squeue", r#"real "$@" | sed s/RUNNING/COMPLETED/"#);
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn many_hosts_fit_in_few_open_files() {
    let world = World::new();
    let hosts: Vec<_> = (0..40).map(|number| format!("c{number}")).collect();
    for host in &hosts {
        world.write(&format!("{host}/.lab"), world.read("hpc1/.lab"));
    }
    world.write(
        "laptop/.config/ct/config.toml",
        format!("clusters = {hosts:?}"),
    );
    world.sh("ulimit -n 96 && ct st").ok().says("and 34 more");
}

#[test]
fn a_squeue_that_prints_without_end_is_cut_off_on_the_host() {
    let world = World::new();
    world
        .wrap(
            "hpc1",
            "squeue",
            "exec yes 'a long line that goes on and on and on and on and on'",
        )
        .set("CT_TIMEOUT", "300");
    world
        .ct("st hpc1")
        .exits(1)
        .says("printed more than 64 MiB");
}

#[test]
fn a_wrapper_s_words_come_once_and_in_order() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    world.wrap("hpc1", "sbatch", r#"echo zebra; echo apple; real "$@""#);
    let sent = world
        .ct("run all -y")
        .ok()
        .says("hpc1 says: zebra\nhpc1 says: apple\n");
    assert_eq!(sent.stderr.matches("zebra").count(), 1);
    world.wrap(
        "hpc1",
        "sbatch",
        "echo 'your project has no hours left'; exit 1",
    );
    world.ct("run hpc1 a -y").exits(1).says("no hours left");
}

#[test]
fn a_wrapper_that_rejects_parsable_still_gets_the_job() {
    let world = World::new();
    let picky = r#"case $* in *--parsable*) echo 'unknown option --parsable' >&2; exit 2 ;; esac
        echo "Submitted batch job $(real --parsable "$@")""#;
    assert_eq!(
        world.wrap("hpc1", "sbatch", picky).submit("hpc1 train"),
        "hpc1:5001"
    );
}

#[test]
fn what_a_job_will_not_see_or_cannot_open_is_named_before_it_is_sent() {
    let world = World::new();
    world
        .job("hpc1/a", "#SBATCH -o ~/logs/%j.out")
        .push()
        .write("laptop/demo/code.txt", "edited");
    world
        .ct("run hpc1 a -y")
        .ok()
        .says("expands neither")
        .says("uncommitted edits to code.txt");
    assert!(!world.path("hpc1/demo/~").exists());
    world
        .ct("run hpc1 a -y --each PATH=a,b")
        .exits(2)
        .says("another name");
}

#[test]
fn a_progress_bar_makes_no_long_tail() {
    let world = captured();
    let bar: String = (0..200_000).map(|step| format!("step {step}\r")).collect();
    world.write("hpc1/slurm-4821.out", bar);
    world
        .ct("log hpc1:4821 --lines 2")
        .ok()
        .prints_only("step 199998\rstep 199999\r");
    let shown = world.ct("show hpc1:4821 --json").ok().json();
    assert_eq!(column(&shown["jobs"], "last_lines"), r#"["step 199999"]"#);
}

#[test]
fn a_job_that_nothing_remembers_may_have_its_log_in_the_clone() {
    let world = World::new();
    world
        .write("hpc1/demo/slurm-77.out", "old\n")
        .ct("log hpc1:77")
        .ok()
        .prints_only("old\n");
}

#[test]
fn a_login_file_that_reads_stdin_gets_none_of_the_user_s() {
    let world = World::new();
    world.append("hpc1/.profile", "read -r answer\n");
    world
        .sh("echo x | ct sh hpc1 -- cat")
        .ok()
        .prints_only("x\n");
}

#[test]
fn a_result_that_another_ct_has_seen_is_not_lost() {
    let world = captured();
    let mut waiter = world.spawn("wait hpc1:4821");
    until("the first answer", || {
        world.read("laptop/err").contains("1 running")
    });
    let only_for_st = r#"case $* in *" -j "*) ;; *) real "$@" | sed s/RUNNING/COMPLETED/ ;; esac"#;
    world.sh(&format!("kill -STOP {}", waiter.id())).ok();
    world.wrap("hpc1", "squeue", only_for_st).ct("st hpc1").ok();
    world.sh(&format!("kill -CONT {}", waiter.id())).ok();
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn shell_options_of_the_login_files_do_not_reach_a_send() {
    let world = World::new();
    world.append("hpc1/.profile", "set -aCfu; export SHELLOPTS\n");
    let sweep = "run hpc1 --wrap true --each N=$(seq -s, 150) --as n -y";
    assert_eq!(world.ct(sweep).ok().lines().len(), 150);
}

#[test]
fn the_row_that_slurm_keeps_of_a_refused_job_is_not_taken_for_it() {
    let world = World::new().with_queues();
    let sbatch = world.read("hpc1/bin/sbatch").replace(
        "\necho \"$id\"",
        "\nsed -i 's/PENDING/FAILED/; s/(null)/'\"$(echo \"$script\" | sed 's|/|\\\\/|g')/\" ~/replay/squeue-mine
         echo 'sbatch: error: Requested node configuration is not available' >&2; exit 1",
    );
    world.write("hpc1/bin/sbatch", sbatch);
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("sbatch refused");
    assert!(
        world
            .read("hpc1/replay/squeue-mine")
            .contains("train.sbatch")
    );
}
