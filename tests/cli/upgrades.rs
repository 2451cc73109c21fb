//! Runs that a released ct left in the middle go on as they were meant.
//!
//! Each sample is what a build of its format stored when it played the test's scene. With
//! `CT_SAMPLE_BUILD=FORMAT:PATH`, the build at that path writes the format's samples anew.

use std::path::Path;

use crate::support::{World, column};

const FORMATS: [&str; 2] = ["2", "3"];

/// What a sample keeps of a world, where it exists.
const KEPT: &str = "laptop/demo/.ct.toml laptop/demo/.git/ct hpc1/.ct gpu1/.ct \
    hpc1/calls gpu1/calls hpc1/replay gpu1/replay";

const SWEEP: &str = "run hpc1 train --each LR=1,2,3,4 --as lr -y";

/// One world for each format.
fn left_by(name: &str, scene: fn(&World)) -> Vec<World> {
    let mut worlds = Vec::new();
    for format in FORMATS {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let sample = fixtures.join(format!("formats/{format}/{name}.json"));
        let setting = std::env::var("CT_SAMPLE_BUILD").unwrap_or_default();
        if let Some(build) = setting.strip_prefix(&format!("{format}:")) {
            std::fs::write(&sample, record(build, scene)).unwrap();
        }
        worlds.push(restore(&std::fs::read_to_string(sample).unwrap()));
    }
    worlds
}

/// Returns an object with each file's text under its path.
fn record(build: &str, scene: fn(&World)) -> String {
    let world = World::of_the_samples().with_queues();
    world.sh(&format!("ln -sf {build} ../bin/ct")).ok();
    world.sh("rm -r .ct.toml .git/ct").ok();
    let world = world.set_up();
    scene(&world);
    // Until a sender whose ct was killed has written its receipt.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let snapshots = "$(git for-each-ref --format='%(refname)' refs/ct)";
    let export = format!("git fast-export --reference-excluded-parents {snapshots} ^HEAD");
    world.sh(&format!("{export} >../../snapshots")).ok();
    let paths = world.sh(&format!("cd ../.. && find {KEPT} snapshots -type f | sort"));
    let mut files = serde_json::Map::new();
    for path in paths.lines() {
        let text = world.read(&path);
        files.insert(path, text.replace(root_of(&world), "<ROOT>").into());
    }
    serde_json::to_string_pretty(&files).unwrap() + "\n"
}

fn restore(sample: &str) -> World {
    let world = World::of_the_samples().with_queues();
    world.sh("rm -r .git/ct").ok();
    world.push().on("hpc1", "git pull -q").ok();
    let files: serde_json::Map<_, _> = serde_json::from_str(sample).unwrap();
    for (path, text) in files {
        let text = text.as_str().unwrap().replace("<ROOT>", root_of(&world));
        world.write(&path, typed_today(&text));
    }
    world.sh("git fast-import --quiet <../../snapshots").ok();
    world
}

fn root_of(world: &World) -> &str {
    world.root.to_str().unwrap()
}

/// A command is repeated only within a week.
fn typed_today(text: &str) -> String {
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let mut text = text.to_owned();
    for key in [r#""started_at":""#, r#""typed_at":""#] {
        let places: Vec<_> = text.match_indices(key).map(|(at, _)| at).collect();
        for date in places.into_iter().map(|at| at + key.len()) {
            text.replace_range(date..date + today.len(), &today);
        }
    }
    text
}

fn points(world: &World, run: &str, fields: &str) -> String {
    let shown = world.ct(&format!("show {run} --json")).json();
    column(&shown["points"], fields)
}

fn send_a_named_run(world: &World) {
    world.ct(&format!("{SWEEP} -- --lr {{LR}}")).ok();
    world.end_job("hpc1:5001", "COMPLETED");
    world.end_job("hpc1:5002", "FAILED");
    world.ct("rerun @lr -y --time 9").ok();
    world.end_job("hpc1:5005", "FAILED");
}

#[test]
fn a_named_run_keeps_its_points_tries_and_arguments() {
    for world in left_by("named", send_a_named_run) {
        assert_eq!(
            points(&world, "@last", "ref state"),
            "hpc1:5001 COMPLETED, hpc1:5005 FAILED, hpc1:5003 PENDING, hpc1:5004 PENDING"
        );
        world.ct("rerun @lr -y -- --x").exits(2).says("lack {LR}");
        world.ct("rerun @lr -y").ok().prints_only("hpc1:5006\n");
        let call = world.last_sbatch("hpc1");
        assert!(
            call.contains("--time=9") && call.ends_with("--lr 2"),
            "{call}"
        );
        world
            .ct(&format!("{SWEEP} -- --lr {{LR}}").replace(",4", ",4,5"))
            .ok()
            .prints_only("hpc1:5007\n");
    }
}

#[test]
fn due_points_keep_their_parent_and_their_limit() {
    let scene = |world: &World| {
        world.submit("hpc1 train");
        world.leave_room("hpc1", 2);
        let capped = format!("{SWEEP} --after hpc1:5001 --max 2 -- {{LR}}");
        world.ct(&capped).exits(1);
    };
    for world in left_by("due", scene) {
        world.ct("st").ok().says("@lr has 2 points not sent");
        world.ct("rerun @lr -y").ok();
        assert_eq!(
            world.submitted("hpc1"),
            "train train 1 train 2 train 3 train 4"
        );
        let call = world.last_sbatch("hpc1");
        assert!(call.contains("afterok:5001,afterany:5003 "), "{call}");
    }
}

#[test]
fn a_half_sent_run_is_finished_by_the_same_command() {
    const HALF_SENT: &str = "run hpc1 train --each LR=1,2,3 -y -- {LR}";
    let scene = |world: &World| {
        world.killed_after_next_job("hpc1", HALF_SENT);
    };
    for world in left_by("half-sent", scene) {
        world
            .ct(HALF_SENT)
            .ok()
            .says("had sent slurm/hpc1/train.sbatch LR=1 as hpc1:5001")
            .prints_only("hpc1:5001\nhpc1:5002\nhpc1:5003\n");
        assert_eq!(world.submitted("hpc1"), "train 1 train 2 train 3");
    }
}

#[test]
fn a_held_move_is_finished_with_one_job_for_each_point() {
    const MOVE: &str = "rerun @lr --on gpu1 -y";
    let scene = |world: &World| {
        world.ct(&format!("{SWEEP} -- {{LR}}")).ok();
        world.killed_after_next_job("gpu1", MOVE);
    };
    for next in [MOVE, "rerun @lr -y"] {
        for world in left_by("held-move", scene) {
            assert_eq!(world.states_in_queue("hpc1").matches("HELD").count(), 4);
            world.ct(next).ok();
            assert_eq!(
                world.states_in_queue("hpc1"),
                "5001 CANCELLED, 5002 CANCELLED, 5003 CANCELLED, 5004 CANCELLED"
            );
            assert_eq!(world.submitted("gpu1"), "train 1 train 2 train 3 train 4");
        }
    }
}

#[test]
fn a_snapshot_s_late_points_run_the_snapshot() {
    let scene = |world: &World| {
        world.write("laptop/demo/code.txt", "not pushed\n");
        world.leave_room("hpc1", 3);
        world.ct(&format!("{SWEEP} --wip")).exits(1);
    };
    for world in left_by("snapshot", scene) {
        world.ct("rerun @lr -y").ok().prints_only("hpc1:5004\n");
        let commits = points(&world, "@lr", "commit");
        let (commit, others) = commits.split_once(", ").unwrap();
        assert_eq!(others, [commit; 3].join(", "));
        let code = format!("hpc1/demo/.ct/pins/{commit:.12}/code.txt");
        assert_eq!(world.read(&code), "not pushed\n");
    }
}

#[test]
fn a_second_machine_learns_what_a_released_ct_has_sent() {
    for world in left_by("named", send_a_named_run) {
        world.ct("sync").ok();
        world.set_up_desktop();
        let shown = world.desktop("show @lr --json").json();
        assert_eq!(
            column(&shown["points"], "ref state"),
            points(&world, "@lr", "ref state")
        );
        world
            .desktop("rerun @lr -y")
            .ok()
            .prints_only("hpc1:5006\n");
        assert!(world.last_sbatch("hpc1").ends_with("--lr 2"));
    }
}
