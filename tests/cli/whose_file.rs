//! Code belongs to the commit, results belong to the job that wrote them, and `get` finds them.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::World;

const SEQUENCES: u64 = 4;
const STEPS: usize = 14;

/// It says which code it finds, and writes a file of its own and one that every job writes.
const RECORDER: &str = r#"echo "$(cat code.txt) $(git show "$CT_COMMIT:code.txt") $(cat data/set) $(ls .env 2>&-)"
mkdir -p out; echo "$SLURM_JOB_ID" | tee "out/$SLURM_JOB_ID" >last"#;

struct Sequence {
    world: World,
    rng: Rng,
    waiting: Vec<String>,
    ended: Vec<String>,
    /// The jobs of the pins that the user asked for, each of which was the last to write there.
    last_in_their_pins: BTreeSet<(String, String)>,
    story: String,
}

impl Sequence {
    fn new(seed: u64) -> Self {
        let world = World::new().with_queues();
        world.job("hpc1/a", RECORDER).push();
        world
            .write("hpc1/demo/data/set", "data\n")
            .write("laptop/demo/.env", "KEY=1\n");
        Self {
            world,
            rng: Rng::with_seed(seed),
            waiting: Vec::new(),
            ended: Vec::new(),
            last_in_their_pins: BTreeSet::new(),
            story: format!("seed {seed}\n"),
        }
    }

    fn step(&mut self, number: usize) {
        let flag = self.rng.choice(["", "", "--pin", "--wip"]).unwrap();
        let latest = self.rng.choice(["", "--latest"]).unwrap();
        match (self.rng.u8(..10), self.rng.choice(self.ended.clone())) {
            (0..2, Some(job)) => self.send(&format!("rerun {job} {latest} -y")),
            (2, _) if self.waiting.is_empty() => self.send_nothing("sync hpc1"),
            (3, _) => drop(
                self.world
                    .on("hpc1", "touch -ct 202001010000 .ct/pins/*.ready"),
            ),
            (4..7, _) if !self.waiting.is_empty() => self.run_a_job(),
            _ => {
                self.world
                    .write("laptop/demo/code.txt", format!("v{number}"));
                if flag != "--wip" {
                    self.send_nothing("push");
                }
                self.send(&format!("run hpc1 a {flag} -y"));
            }
        }
    }

    fn send_nothing(&mut self, args: &str) {
        self.story += &format!("ct {args}\n");
        self.world.ct(args).ok();
    }

    fn send(&mut self, args: &str) {
        let jobs = self.world.ct(args).ok().lines();
        self.story += &format!("ct {args}  # {jobs:?}\n");
        self.waiting.extend(jobs);
    }

    fn run_a_job(&mut self) {
        let job = self.waiting.remove(self.rng.usize(..self.waiting.len()));
        self.story += &format!("{job} runs\n");
        let log = self.world.run_job(&job);
        let words: Vec<_> = log.split_whitespace().collect();
        assert_eq!(words, [words[1], words[1], "data"], "{}", self.story);
        let shown = self.world.ct(&format!("show {job} --json")).json();
        let folder = shown["jobs"][0]["workdir"].as_str().unwrap().to_owned();
        self.last_in_their_pins
            .retain(|(other, _)| *other != folder);
        if folder.contains(".ct/pins") && !folder.ends_with(".auto") {
            self.last_in_their_pins.insert((folder, job.clone()));
        }
        self.ended.push(job);
    }

    fn check_results(&self) {
        let own_results = self
            .ended
            .iter()
            .map(|job| (job, format!("out/{}", &job[5..])));
        let shared_names = self
            .last_in_their_pins
            .iter()
            .map(|(_, job)| (job, "last".to_owned()));
        for (job, path) in own_results.chain(shared_names) {
            let folder = path.split('/').next().unwrap();
            self.world
                .ct(&format!("get {job}:{folder} -o ../{job}"))
                .ok();
            let text = self.world.read(&format!("laptop/{job}/{path}"));
            assert_eq!(text.trim(), &job[5..], "{path} of {job}\n{}", self.story);
        }
    }
}

#[test]
fn the_rules_hold_over_any_sequence_of_runs_reruns_and_syncs() {
    for seed in 0..SEQUENCES {
        let mut sequence = Sequence::new(seed);
        for number in 0..STEPS {
            sequence.step(number);
        }
        while !sequence.waiting.is_empty() {
            sequence.run_a_job();
        }
        sequence.send_nothing("sync hpc1");
        assert!(sequence.ended.len() > 3);
        sequence.check_results();
    }
}

#[test]
fn a_rerun_in_another_pin_gets_copies_of_its_first_try_s_files() {
    let world = World::new().with_queues();
    world
        .job(
            "hpc1/a",
            "mkdir -p out; echo $SLURM_JOB_ID | tee out/$SLURM_JOB_ID >>result",
        )
        .push();
    world.run_job(&world.submit("hpc1 a --pin --as x"));
    world.push().ct("rerun last --latest -y").ok();
    world.run_job("hpc1:5002");
    world
        .ct("get hpc1:5001:result -o ../a && ct get @x:out @x:result -o ../b")
        .ok();
    world
        .sh("cat ../a/result ../b/result; ls ../b/out")
        .prints_only("5001\n5001\n5002\n5001\n5002\n");
    world.write("hpc1/demo/data/set", "").submit("hpc1 a --pin");
    world
        .ct("get last:. -n -o ../all")
        .ok()
        .says("left out, since they are links: data");
}

#[test]
fn a_folder_of_outputs_with_code_in_it_keeps_the_job_s_commit_and_edits() {
    let world = World::new().with_queues();
    world
        .write("laptop/demo/out/plot.py", "old\n")
        .write("laptop/demo/out/table", "1\n");
    world
        .job(
            "hpc1/a",
            "cat out/plot.py out/earlier; echo 2 >>out/table; echo 3 >out/new",
        )
        .push();
    world.ct("sync hpc1").ok();
    world
        .write("hpc1/demo/out/earlier", "e\n")
        .write("laptop/demo/out/plot.py", "new\n")
        .push();
    world.run_job(&world.submit("hpc1 a --pin"));
    world.setting("outputs = ['out']");
    assert_eq!(
        world.run_job(&world.submit("hpc1 a --pin --allow-dirty")),
        "new\ne\n"
    );
    world
        .on("hpc1", "cat .ct/pins/*/out/table out/new")
        .prints_only("1\n2\n2\n3\n");
}

#[test]
fn a_pin_links_to_the_clone_s_ignored_files_but_not_to_its_logs() {
    let world = World::new();
    world
        .append("laptop/demo/.gitignore", "*.log\n*.yaml\n")
        .push()
        .ct("sync hpc1")
        .ok();
    world
        .on("hpc1", "touch local.yaml $(seq -f train-%g.log 2000)")
        .ok();
    world.submit("hpc1 train --wip");
    world
        .on("hpc1", "cd .ct/pins/*/ && find . -type l")
        .prints_only("./local.yaml\n");
}

#[test]
fn uv_in_a_pin_leaves_the_clone_s_environment_alone() {
    let world = World::new().with_queues();
    let report = "echo ${UV_NO_SYNC-} ${UV_PROJECT_ENVIRONMENT##*/pins/*/.ct/}";
    world
        .job("hpc1/runs", report)
        .job("hpc1/syncs", &format!("true || uv sync\n{report}"));
    world
        .write("laptop/demo/uv.lock", "1")
        .push()
        .ct("sync hpc1")
        .ok();
    world.write("hpc1/demo/.venv/pyvenv.cfg", "");
    let variables_of = |args| world.run_job(&world.submit(args));
    assert_eq!(variables_of("hpc1 runs"), "\n");
    assert_eq!(variables_of("hpc1 runs --pin"), "1\n");
    assert_eq!(variables_of("hpc1 syncs --pin"), "venv\n");
    world.write("laptop/demo/uv.lock", "2");
    assert_eq!(variables_of("hpc1 runs --wip"), "venv\n");
}

#[test]
fn a_checkout_is_judged_by_its_result_and_a_failed_hook_is_a_warning() {
    let world = World::new();
    world.write(
        "hpc1/demo/.git/hooks/post-checkout",
        "#!/bin/sh\necho no tags >&2; exit 1\n",
    );
    world.on("hpc1", "chmod +x .git/hooks/post-checkout").ok();
    world.sh("git push -q origin HEAD:dev").ok();
    for flag in ["--pin", "--wip", "--branch dev"] {
        world
            .ct(&format!("run hpc1 train -y {flag}"))
            .ok()
            .says("hook failed")
            .says("no tags");
    }
}

#[test]
fn a_pin_that_is_used_again_drops_the_links_that_would_be_in_a_job_s_way() {
    let world = World::new().with_queues();
    world.append("laptop/demo/.gitignore", "*.pt\n");
    world
        .job(
            "hpc1/a",
            "mkdir -p runs/x; echo $SLURM_JOB_ID >>last.pt; cat last.pt",
        )
        .push();
    world.ct("sync hpc1").ok();
    world.run_job(&world.submit("hpc1 a --pin"));
    world
        .write("hpc1/demo/last.pt", "other\n")
        .write("hpc1/demo/runs/y", "");
    world.push().submit("hpc1 train --pin");
    world.on("hpc1", "rm -r runs").ok();
    world.ct("rerun 5001 --latest -y").ok();
    assert_eq!(world.run_job("hpc1:5003"), "5001\n5003\n");
    assert_eq!(world.read("hpc1/demo/last.pt"), "other\n");
}
