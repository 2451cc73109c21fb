//! A project that is used from a laptop and from a desktop.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::support::{World, column};

const SWEEP: &str = "run hpc1 train --each LR=1,2,3 --as lr -y -- --lr {LR}";

/// The laptop has sent [`SWEEP`], and the desktop is set up.
fn sweep() -> World {
    let world = World::new().with_queues();
    world.ct(SWEEP).ok();
    world
        .set_up_desktop()
        .says("hpc1: another machine has sent 3 jobs");
    world
}

/// On hpc1, as a path from the world's root.
fn journal_of(world: &World, machine: &str) -> String {
    let bookmarks = world.read(&format!("{machine}/demo/.git/ct/journals.json"));
    let bookmarks: serde_json::Value = serde_json::from_str(&bookmarks).unwrap();
    let field = |name: &str| bookmarks["hosts"]["hpc1"][name].as_str().unwrap();
    format!("hpc1/.ct/journals{}/{}.jsonl", field("clone"), field("own"))
}

fn points_on_desktop(world: &World) -> String {
    column(&world.desktop("show @lr --json").json()["points"], "ref")
}

fn calls_of(world: &World, command: impl FnOnce()) -> usize {
    world.write("connections", "");
    command();
    world.read("connections").lines().count()
}

#[test]
fn a_new_machine_knows_the_runs_and_goes_on_with_them() {
    let world = sweep();
    world.run_job("hpc1:5001");
    world.end_job("hpc1:5002", "FAILED");
    world.desktop("runs").ok().prints("@lr");
    world.desktop("log hpc1:5001").ok().prints("trained");
    world.desktop("show last").ok().prints("hpc1:5003");
    world.desktop("show @last").ok().prints("LR=3");
    world.desktop("seen").prints("train.sbatch submitted");
    world.desktop(SWEEP).ok().prints_only("hpc1:5004\n");
    world.end_job("hpc1:5004", "FAILED");
    world.desktop("rerun @lr -y").prints_only("hpc1:5005\n");
    assert!(world.last_sbatch("hpc1").ends_with("--lr 2"));
    world
        .desktop("run @lr --each LR=4 -y")
        .prints_only("hpc1:5006\n");
}

#[test]
fn the_first_machine_learns_of_the_second_in_any_command() {
    for command in ["show @lr", "runs", "kill @lr", "st", "sync", SWEEP] {
        let world = sweep();
        world.desktop("run @lr --each LR=4 -y").ok();
        let learnt = world.ct(command).ok();
        let learnt = learnt.says("hpc1: another machine has sent 1 job");
        match command {
            "runs" => drop(learnt.prints("4 pending")),
            "sync" | SWEEP => drop(learnt.lacks("hpc1:5005")),
            _ => drop(learnt.prints("hpc1:5004")),
        }
        // `last` stays with what was typed here.
        world.ct("show last").prints("hpc1:5003");
    }
}

#[test]
fn a_name_or_a_job_that_is_new_here_is_looked_up() {
    for command in ["show @other", "show 5004", "rerun hpc1:5004 -y"] {
        let world = sweep();
        world.desktop("run hpc1 train --as other -y").ok();
        world.ct(command).ok().says("another machine has sent");
    }
}

#[test]
fn run_all_sends_a_file_from_one_machine_only() {
    let world = sweep();
    world.job("hpc1/new", "").push();
    world.ct("run all -y").prints_only("hpc1:5004\n");
    world.desktop("new").ok().prints_only("");
    world.job("gpu1/new", "").push();
    world.desktop("run all -y").prints_only("gpu1:5001\n");
    world.ct("run all -y").ok().prints_only("");
}

#[test]
fn a_point_is_not_sent_again_to_another_cluster() {
    let world = sweep();
    let wider = SWEEP.replace("1,2,3", "1,2,3,4");
    world
        .desktop(&wider.replace("hpc1", "gpu1"))
        .prints_only("gpu1:5001\n");
    world.ct(&wider).ok().prints_only("");
}

#[test]
fn a_move_is_known_in_whichever_order_the_clusters_are_read() {
    let world = World::new().with_queues();
    world.ct(SWEEP).ok();
    world.ct("rerun hpc1:5002 --on gpu1 -y").ok();
    world.set_up_desktop();
    assert!(points_on_desktop(&world).contains("gpu1:5001"));
    world.desktop("rerun @lr -y").exits(1).says("3 pending");
}

#[test]
fn of_two_machines_at_once_the_later_sends_and_the_earlier_stops() {
    let named = "run hpc1 train --each LR=8,9 --as both";
    let elsewhere = named.replace("hpc1", "gpu1");
    for (first, second) in [
        ("run all", "run all"),
        (named, named),
        (named, &elsewhere),
        ("rerun @lr", "rerun @lr --on gpu1"),
    ] {
        let world = sweep();
        world.job("hpc1/a", "").job("hpc1/b", "").push();
        world.end_job("hpc1:5001", "FAILED");
        world.end_job("hpc1:5002", "FAILED");
        world.end_job("hpc1:5003", "COMPLETED");
        let mut at_question = world.terminal(first);
        at_question.expect(" to hpc1");
        let sent = world.desktop(&format!("{second} -y")).ok();
        at_question
            .press("\r")
            .expect("another machine has begun to send the same")
            .exits(1);
        assert_eq!(sent.lines().len(), 2, "{second}");
        world.ct("st").ok().lacks("not sent");
        world.ct(&format!("{first} -y")).prints_only("");
    }
}

#[test]
fn a_claim_from_a_clock_that_is_ahead_holds_nobody_back() {
    let world = sweep();
    world.ct("run all -y").ok();
    let claims = PathBuf::from(journal_of(&world, "laptop")).with_file_name("claims");
    world.write(
        &format!("{}/all.09000000000000000000", claims.display()),
        "",
    );
    world.job("hpc1/new", "").push();
    world.ct("run all -y").ok().prints_only("hpc1:5004\n");
}

#[test]
fn a_job_whose_sender_was_killed_is_found_by_the_other_machine() {
    let world = sweep();
    let wider = SWEEP.replace("1,2,3", "1,2,3,4,5");
    world.killed_after_next_job("hpc1", &wider);
    world.desktop(&wider).ok();
    world.ct(&wider).ok();
    world.ct("rerun @lr -y").exits(1).says("5 pending");
    assert_eq!(world.states_in_queue("hpc1").split(", ").count(), 5);
}

#[test]
fn an_interrupted_run_with_no_name_knows_what_the_other_machine_has_moved() {
    let world = sweep();
    let unnamed = "run hpc1 train --each N=1,2 -y";
    world.leave_room("hpc1", 1).ct(unnamed).exits(1);
    world.desktop("rerun hpc1:5004 --on gpu1 -y").ok();
    world.leave_room("hpc1", 9).ct(unnamed).ok();
    assert_eq!(world.states_in_queue("hpc1").split(", ").count(), 5);
}

#[test]
fn a_held_job_stays_so_while_another_machine_may_have_moved_it() {
    let world = sweep();
    let killer = r#"real "$@"; sed -i "/^5001</s/Priority/JobHeldUser/" ~/replay/squeue-mine
        kill -9 "$(cat ~/../pid)"; sleep 1"#;
    let scontrol = world.read("hpc1/bin/scontrol");
    world.wrap("hpc1", "scontrol", killer);
    world
        .sh("echo $$ >../../pid; exec ct rerun hpc1:5001 --on gpu1 -y")
        .exits(-1);
    world.write("hpc1/bin/scontrol", scontrol);
    world.ct("sync gpu1").ok();
    world.write(
        "gpu1/.down",
        "ssh: connect to host gpu1: Connection refused",
    );
    world
        .ct("sync hpc1")
        .exits(1)
        .says("hpc1:5001 may stay held");
    assert!(world.states_in_queue("hpc1").starts_with("5001 HELD"));

    // Its claim for that release must not stop the command's own sender.
    world.remove("gpu1/.down");
    let sent = world.ct("run gpu1 train --each LR=9 --as lr -y -- --lr {LR}");
    sent.ok().prints_only("gpu1:5001\n");
    assert!(world.states_in_queue("hpc1").starts_with("5001 PENDING"));
}

#[test]
fn a_job_that_the_other_machine_sends_meanwhile_does_not_pass_for_a_lost_one() {
    let world = sweep();
    let journal = world.path(&journal_of(&world, "desktop"));
    let meanwhile = format!(
        r#"
        sed -i "/^$id</s|(null)|$script|" ~/replay/squeue-mine
        echo '{{"job":{{"token":"other","id":"'$id'"}}}}' >>{}
        echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"#,
        journal.display()
    );
    let sbatch = world.read("hpc1/bin/sbatch");
    world.write(
        "hpc1/bin/sbatch",
        sbatch.replace("\necho \"$id\"", &meanwhile),
    );
    let lost = world.ct("run hpc1 train -y").exits(1).prints_only("");
    lost.says("it is unknown whether a job was made");

    // The same scene with no line in the journal.
    world.write(
        "hpc1/bin/sbatch",
        world.read("hpc1/bin/sbatch").replace("echo '{", "true '{"),
    );
    world.job("hpc1/other", "").push();
    world.ct("run hpc1 other -y").prints_only("hpc1:5005\n");
}

#[test]
fn what_a_cap_has_stopped_goes_out_from_either_machine_once() {
    let world = sweep();
    let wider = SWEEP.replace("1,2,3", "1,2,3,4,5");
    world.leave_room("hpc1", 0).ct(&wider).exits(1);
    world.desktop("seen").ok().lacks("unknown");
    world.leave_room("hpc1", 9);
    world
        .desktop(&wider)
        .ok()
        .prints_only("hpc1:5004\nhpc1:5005\n");
    world.ct("rerun @lr -y").prints_only("");
    world.ct("show @lr").ok().prints("5 points: 5 pending");
}

#[test]
fn a_cluster_that_may_have_part_of_a_run_and_cannot_be_asked_is_named_first() {
    let world = sweep();
    world.write(
        "gpu1/.down",
        "ssh: connect to host gpu1: Connection refused",
    );
    let warning = "gpu1: another machine may have sent points of @lr there, and it cannot be asked";
    let sent = world.desktop(&SWEEP.replace("1,2,3", "4")).ok();
    assert!(sent.stderr.find(warning).unwrap() < sent.stderr.find("sent 1 job").unwrap());
    world.desktop("run hpc1 train -y").ok().lacks("gpu1");

    world.sh("rm -r ../../desktop").ok();
    let init = "init . -y --clusters hpc1,gpu1";
    world.add_desktop().desktop(init).exits(1);
    world
        .desktop(SWEEP)
        .says("gpu1: another machine may have sent points of @lr there, and it is no target here");
}

#[test]
fn a_cluster_whose_clone_cannot_be_used_still_gives_its_journals() {
    let world = World::new().with_queues();
    world.can_start("hpc1", 2).can_start("gpu1", 2);
    world.set_up_desktop();
    world.ct(SWEEP).ok();
    world.sh("mv ../../hpc1/demo/.git ../../hpc1/aside").ok();
    let spread = SWEEP.replace("hpc1", "any --spread");
    world
        .desktop(&spread)
        .prints_only("")
        .lacks("may have sent");
}

#[test]
fn one_machine_makes_no_call_for_the_journals() {
    let world = World::new().with_queues();
    world.write(
        "gpu1/.down",
        "ssh: connect to host gpu1: Connection refused",
    );
    assert_eq!(calls_of(&world, || drop(world.ct(SWEEP).ok())), 1);
    assert_eq!(calls_of(&world, || drop(world.ct("runs").ok())), 1);
}

#[test]
fn a_journal_is_private_and_neither_has_a_secret_nor_gets_one_passed() {
    let world = World::new().with_queues();
    world.target_setting("hpc1", "env = { DATA = '/sets', HF_TOKEN = 'hunter4' }");
    world.set("API_KEY", "hunter3");
    world.ct("run hpc1 train --env API_KEY --as lr -y").ok();
    let journal = journal_of(&world, "laptop");
    assert!(world.read(&journal).contains("API_KEY"));
    assert!(!world.read(&journal).contains("hunter"));
    for path in [&journal, "hpc1/.ct/journals"] {
        let mode = world.path(path).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path}");
    }
    world.set_up_desktop();
    world.end_job("hpc1:5001", "FAILED");
    world
        .desktop("rerun @lr -y")
        .exits(1)
        .says("add --env API_KEY --env HF_TOKEN");
    world.set("HF_TOKEN", "other");
    world
        .desktop("rerun @lr -y --env API_KEY --env HF_TOKEN")
        .ok();
    assert!(world.read("hpc1/5002/environment").contains("hunter3"));
}

#[test]
fn a_rerun_keeps_the_other_machine_s_defaults_on_their_cluster() {
    let world = World::new().with_queues();
    world.target_setting("hpc1", "env = { DATA = '/sets' }\nsbatch = ['--account=a']");
    world.submit("hpc1 train --as lr");
    world.set_up_desktop();
    for job in ["hpc1:5001", "hpc1:5002"] {
        world.end_job(job, "FAILED");
        world.desktop("rerun @lr -y").ok();
        assert!(world.last_sbatch("hpc1").contains("--account=a"));
    }
    assert!(world.read("hpc1/5003/environment").contains("/sets"));
    world.desktop("rerun @lr --on gpu1 -y").ok();
    assert!(!world.last_sbatch("gpu1").contains("--account"));
}

#[test]
fn a_snapshot_and_a_commit_that_is_new_here_can_be_rerun() {
    let world = sweep();
    world.job("hpc1/train", "echo pushed").push();
    let pushed = world.submit("hpc1 train --as pushed");
    world.job("hpc1/train", "echo edited");
    let edited = world.submit("hpc1 train --as edited --wip");
    for (job, name) in [(edited, "edited"), (pushed, "pushed")] {
        world.end_job(&job, "FAILED");
        let again = world.desktop(&format!("rerun @{name} -y")).ok().lines();
        assert_eq!(world.run_job(&again[0]).trim(), name);
    }
}

#[test]
fn a_journal_that_is_gone_is_written_anew_with_all_earlier_jobs() {
    let world = World::new().with_queues();
    world.ct(SWEEP).ok();
    world.sh("rm -r ../../hpc1/.ct").ok();
    world.ct("sync").ok();
    world.set_up_desktop();
    assert_eq!(points_on_desktop(&world), "hpc1:5001, hpc1:5002, hpc1:5003");
}

#[test]
fn a_copy_of_the_project_s_folder_is_another_machine() {
    let world = World::new().with_queues();
    world.sh("cp -R .. ../../desktop").ok();
    world.ct(SWEEP).ok();
    world.desktop(SWEEP).ok().prints_only("");
}

#[test]
fn init_finds_a_clone_in_an_unusual_place_by_its_journal() {
    let world = World::new().with_queues();
    world.sh("mv ../../hpc1/demo ../../hpc1/elsewhere").ok();
    world.sh("cp -R ../../hpc1/elsewhere ../../hpc1/demo").ok();
    world
        .sh("sed -i '/hpc1/,/path/s|~/demo|~/elsewhere|' .ct.toml")
        .ok();
    world.sh("rm -r ../../hpc1/.ct/journals").ok();
    world.ct(SWEEP).ok();
    world
        .set_up_desktop()
        .says("/hpc1/elsewhere")
        .says("has sent 3 jobs");
}

#[test]
fn a_torn_line_is_reported_once_and_costs_only_itself() {
    let world = sweep();
    let journal = journal_of(&world, "laptop");
    world.append(&journal, "\u{1b}[2J{\"version\":99}\n{\"entry\":{\"ru");
    world.desktop("st").ok().says("2 lines of ~/.ct/journals/");
    world.desktop("st").ok().lacks("journal");
    world.ct("run @lr --each LR=4 -y").ok();
    world.desktop("st").ok().lacks("journal");
    assert!(points_on_desktop(&world).ends_with("hpc1:5004"));

    // The others read a journal that has become shorter from its start.
    let text = world.read(&journal);
    world.write(&journal, &text[..text.len() / 2]);
    world.desktop("sync").ok().says("1 line of");
    world.ct("run @lr --each LR=5 -y").ok();
    assert_eq!(points_on_desktop(&world).split(", ").count(), 5);
}

#[test]
fn a_foreign_journal_is_reported_once_and_left_out() {
    let world = sweep();
    let own = journal_of(&world, "laptop");
    let text = world.read(&own).replace("\"lr\"", "\"theirs\"");
    let text = text.replace("\"token\":\"", "\"token\":\"f");
    let of_other_repository = as_of_another_repository(&text);
    for (name, text, why) in [
        ("a", of_other_repository, "it is of another repository"),
        ("c", text.replace("\"hpc1\"", "\"old1\""), "went to old1"),
        ("d", "x".repeat(2 << 20), "ct cannot have written"),
    ] {
        let path = PathBuf::from(&own).with_file_name(format!("{name}.jsonl"));
        world.write(path.to_str().unwrap(), text);
        world.desktop("runs").ok().says(why).lacks("@theirs");
        world.desktop("runs").ok().lacks("journal").prints("@lr");
    }
    world.desktop("init . -y").ok().says("went to old1");

    let newer = PathBuf::from(&own).with_file_name("b.jsonl");
    let text = text.replace("\"version\":3", "\"version\":4");
    world.write(newer.to_str().unwrap(), text);
    for _ in 0..2 {
        world
            .desktop("runs")
            .ok()
            .says("a newer ct")
            .lacks("@theirs");
    }
}

/// With another remote and another first commit in its header.
fn as_of_another_repository(journal: &str) -> String {
    let (header, rest) = journal.trim_start().split_once('\n').unwrap();
    let mut header: serde_json::Value = serde_json::from_str(header).unwrap();
    header["header"]["origin"] = "0".repeat(64).into();
    header["header"]["first_commit"] = "1".repeat(40).into();
    format!("{header}\n{rest}")
}
