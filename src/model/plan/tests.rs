//! Tables for what is selected and planned. The simulator tries these features in combination.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::decision::Plan;
use super::facts::{Commits, Facts, Origin, Survey};
use super::grid;
use super::job::{Parent, Place, PlannedJob};
use super::planner::plan;
use super::points::{Sweep, SweepKind};
use super::request::{FileWork, JobSettings, Pinning, Request, RerunWork, Work};
use super::select::{Moves, Policy, Resend, Wanted};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::project::ledger::SbatchFile;
use crate::model::reference::{JobRef, NamedJob};
use crate::model::run::Run;
use crate::model::run::invocation::Invocation;
use crate::model::run::outbox::Outbox;
use crate::model::run::step::Need;
use crate::model::samples::{file, jobs, origin, point, run_of, survey};
use crate::model::track::states::JobStates;

/// Commits come in the order of their ids. Any file but `broken` can be read.
struct Repository;

impl Commits for Repository {
    fn script(&self, _: &ObjectId, path: &RepoPath) -> Result<String> {
        match path.script_name() {
            "broken" => Err(Error::new(ErrorKind::NoFile, "it is broken")),
            "array" => Ok("#!/bin/sh\n#SBATCH --array=1-5\n".to_owned()),
            _ => Ok("#!/bin/sh\n".to_owned()),
        }
    }

    fn script_named(&self, _: &ObjectId, host: &Host, name: &str) -> Result<Option<SbatchFile>> {
        let mut files = ["g/a", "g/c", "a", "b", "c"].map(file).into_iter();
        Ok(files.find(|file| file.key.host == *host && file.key.path.answers_to(name)))
    }

    fn differing(&self, _: [&ObjectId; 2], _: &[&str]) -> Vec<String> {
        Vec::new()
    }

    fn changed_or_removed(&self, _: &ObjectId, _: &ObjectId) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    fn describe(&self, _: &ObjectId) -> String {
        String::new()
    }

    fn is_ancestor(&self, commit: &ObjectId, tip: &ObjectId) -> bool {
        commit <= tip
    }
}

/// A project with the hosts `g` and `h`, and one run.
struct Project {
    origin: Origin,
    surveys: BTreeMap<Host, Survey>,
    run: Run,
    states: JobStates,
    is_interrupted: bool,
}

fn host(name: &str) -> Host {
    name.parse().unwrap()
}

impl Project {
    /// `steps` are as `run_of` takes them, and `rows` as `jobs` does.
    fn with(steps: &str, rows: &str) -> Self {
        let run = run_of(steps);
        let mut states = JobStates::default();
        for job in run.jobs() {
            let mut own = jobs(rows);
            own.retain(|row| row.id.number == job.reference.id.number);
            states.insert(&job, own);
        }
        Self {
            origin: origin(),
            surveys: BTreeMap::from([(host("g"), survey()), (host("h"), survey())]),
            run,
            states,
            is_interrupted: false,
        }
    }

    fn new() -> Self {
        Self::with("", "")
    }

    /// Makes each step of `child` need `parent`.
    fn chained(mut self, parent: &str, child: &str) -> Self {
        for step in self
            .run
            .steps
            .iter_mut()
            .filter(|step| step.point == point(child))
        {
            step.needs.push(Need::Point(point(parent)));
        }
        self
    }

    fn job(&self, reference: &str) -> NamedJob {
        let reference: JobRef = reference.parse().unwrap();
        let token = format!("t{}", reference.id.number).parse().ok();
        NamedJob { reference, token }
    }

    /// File names, and words such as `chain`, `pin`, `X=1,2` and `h:7` for their flags.
    fn run(&self, line: &str) -> Result<Plan> {
        let mut command = Invocation::default();
        let (mut files, mut axes) = (Vec::new(), Vec::new());
        let (mut kind, mut pinning) = (SweepKind::NamedFiles, Pinning::AsConfigured);
        for word in line.split(' ') {
            match word {
                "chain" => kind = SweepKind::Chain,
                "all" => kind = SweepKind::NewFiles,
                "pin" => pinning = Pinning::Always,
                _ if word.contains('=') => axes.push(word.parse().unwrap()),
                _ if word.contains(':') => command.after.push(self.job(word)),
                _ => files.push(file(word)),
            }
        }
        let sweep = Sweep {
            files: &files,
            rows: &grid::rows(&axes, Vec::new())?,
            args: &[],
            kind,
        };
        let points = sweep.points_in(&self.run);
        let policy = Policy {
            wanted: points
                .iter()
                .map(|point| Wanted::Point(point.id.clone()))
                .collect(),
            commit: Some(self.origin.commit.clone()),
            ..Policy::default()
        };
        let work = FileWork {
            points,
            kind,
            hosts: vec![host("g"), host("h")],
            args: Vec::new(),
            pinning,
        };
        self.plan(command, policy, Work::Files(work))
    }

    /// References or `@x`, and `latest` and `on-g` for those flags.
    fn rerun(&self, line: &str) -> Result<Plan> {
        let mut work = RerunWork::default();
        let mut policy = Policy {
            moves: Moves::Finish,
            ..Policy::default()
        };
        for word in line.split(' ') {
            match word {
                "latest" => work.takes_latest = true,
                "on-g" => policy.moves = Moves::To(host("g")),
                "@x" => {
                    let points = self.run.points();
                    policy.wanted = points
                        .iter()
                        .map(|point| Wanted::Point(point.id.clone()))
                        .collect();
                }
                _ => policy.wanted.push(Wanted::Job(self.job(word))),
            }
        }
        self.plan(Invocation::default(), policy, Work::Steps(work))
    }

    fn plan(&self, command: Invocation, mut policy: Policy, work: Work) -> Result<Plan> {
        policy.resend = Resend::Failed;
        if self.is_interrupted {
            policy.interrupted = self
                .run
                .steps
                .iter()
                .map(|step| (step.point.clone(), Default::default()))
                .collect();
        }
        let facts = Facts {
            origin: &self.origin,
            files: &[],
            commits: &Repository,
            surveys: &self.surveys,
            targets: &BTreeMap::new(),
            ledger: None,
            outbox: &Outbox::empty(),
            states: &self.states,
            pin_setting: None,
        };
        let request = Request {
            run: self.run.clone(),
            command: Some(command),
            policy,
            work,
            settings: JobSettings::default(),
        };
        plan(&request, &facts)
    }
}

/// The jobs, then the kinds of the errors.
fn shown(plan: Result<Plan>) -> String {
    match plan {
        Ok(plan) => {
            let errors = plan.errors.iter().map(|error| format!("{:?}!", error.kind));
            plan.jobs.iter().map(show).chain(errors).join(", ")
        }
        Err(error) => format!("fails: {:?}", error.kind),
    }
}

fn show(job: &PlannedJob) -> String {
    let spec = &job.step.spec;
    let mut words = vec![format!("{}/{}", spec.host, spec.path.script_name())];
    words.extend(spec.env.values().cloned());
    words.extend(spec.options.iter().map(ToString::to_string));
    match job.place {
        Place::MovedClone => {}
        Place::UnmovedClone => words.push("unmoved".to_owned()),
        Place::Pin => words.push(format!("pin {}", spec.commit)),
    }
    for parent in &job.parents {
        words.push(match parent {
            Parent::Job(job) => format!("after {job}"),
            Parent::Planned(index) => format!("after #{}", index.0),
        });
    }
    words.extend(job.step.replaces.iter().map(|old| format!("moves {old}")));
    words.join(" ")
}

#[test]
fn files_become_jobs() {
    for (line, expected) in [
        ("a b", "h/a, h/b"),
        ("a pin", "h/a pin c2c2"),
        ("a b a chain", "h/a, h/b after #0, h/a after #1"),
        ("a b X=1,2", "h/a 1, h/a 2, h/b 1, h/b 2"),
        ("a b h:7", "h/a after h:7, h/b after h:7"),
        (
            "a b c chain h:7",
            "h/a after h:7, h/b after #0, h/c after #1",
        ),
        (
            "a b chain X=1,2",
            "h/a 1, h/a 2, h/b 1 after #0, h/b 2 after #1",
        ),
        ("a g:7", "Dependency!"),
        ("a broken", "fails: NoFile"),
        ("all g/a a broken", "g/a, h/a, NoFile!"),
    ] {
        assert_eq!(shown(Project::new().run(line)), expected, "{line}");
    }
}

#[test]
fn a_host_that_cannot_take_its_jobs_costs_only_those() {
    let mut project = Project::new();
    project
        .surveys
        .get_mut(&host("h"))
        .unwrap()
        .position
        .edited
        .push("x".into());
    assert_eq!(shown(project.run("all g/a a")), "g/a, Dirty!");
    assert_eq!(shown(project.run("a pin")), "h/a pin c2c2");
    project.surveys.remove(&host("h"));
    assert_eq!(shown(project.run("all g/a a")), "g/a");
}

#[test]
fn under_a_name_only_what_is_new_unsent_or_failed_is_sent() {
    for (steps, rows, line, expected) in [
        ("a=1 b=2", "1=RUNNING 2=FAILED", "a b c", "h/b, h/c"),
        ("a=1 b", "1=UNKNOWN", "a b", "h/b"),
        ("a=1 a=2", "1=FAILED 2=COMPLETED", "a", ""),
        ("a=1", "1=PENDING", "g/a g/c", "g/c"),
        ("a=1", "1=FAILED", "g/a", "g/a"),
        ("a=1", "1=RUNNING", "a b chain", "h/b after h:1"),
        ("a=1", "1=COMPLETED", "a b chain", "h/b"),
        ("a=1", "1=UNKNOWN", "a b chain", "Dependency!"),
        ("a=1", "1=RUNNING", "g/a g/c chain", "Dependency!"),
        (
            "array=1_[1-3]",
            "1_1=COMPLETED 1_2=FAILED 1_3=RUNNING",
            "array",
            "h/array --array=2,4-5",
        ),
    ] {
        assert_eq!(
            shown(Project::with(steps, rows).run(line)),
            expected,
            "{steps}: {line}"
        );
    }
}

#[test]
fn what_an_interrupted_command_sent_counts_unless_it_was_cancelled_or_the_code_was_fixed() {
    for (state, commit, expected) in [
        ("UNKNOWN", "c2c2", "h/b"),
        ("FAILED", "c2c2", "h/b"),
        ("CANCELLED", "c2c2", "h/a, h/b"),
        ("RUNNING", "c3c3", "h/b"),
        ("COMPLETED", "c3c3", "h/b"),
        ("FAILED", "c3c3", "h/a, h/b"),
    ] {
        let mut project = Project::with("a=1 b", &format!("1={state}"));
        project.is_interrupted = true;
        project.origin.commit = commit.parse().unwrap();
        assert_eq!(shown(project.run("a b")), expected, "{state} {commit}");
    }
}

#[test]
fn a_rerun_of_an_array_sends_the_failed_or_the_named_tasks() {
    const ROWS: &str = "7_1=COMPLETED 7_2=FAILED 7_3=TIMEOUT 7_4=UNKNOWN 7_5=RUNNING";
    for (rows, line, expected) in [
        (ROWS, "h:7", "h/a --array=2-3 unmoved"),
        (ROWS, "@x", "h/a --array=2-3 unmoved"),
        (ROWS, "h:7_1", "h/a --array=1 unmoved"),
        (ROWS, "h:7_9", "NoJob!"),
        (
            ROWS,
            "h:7 h:7_2",
            "h/a --array=3 unmoved, h/a --array=2 unmoved",
        ),
        ("7_1=COMPLETED", "h:7", "NoJob!"),
    ] {
        let project = Project::with("a=7_[1-5]", rows);
        assert_eq!(shown(project.rerun(line)), expected, "{line}");
    }
}

#[test]
fn a_rerun_takes_the_job_s_own_commit_unless_asked_for_the_latest() {
    for (ran, name, line, expected) in [
        ("c2c2", "a", "h:7", "h/a unmoved"),
        ("c1c1", "a", "h:7", "h/a pin c1c1"),
        ("c3c3", "a", "h:7", "Origin!"),
        ("c3c3", "a", "h:7 latest", "h/a"),
        ("c1c1", "removed", "h:7 latest", "NoFile!"),
    ] {
        let mut project = Project::with(&format!("{name}=7"), "7=FAILED");
        project.run.steps[0].spec.commit = ran.parse().unwrap();
        assert_eq!(shown(project.rerun(line)), expected, "{ran}");
    }
}

#[test]
fn a_rerun_follows_each_parent_s_newest_try() {
    for (steps, rows, line, expected) in [
        (
            "a=7 b=8",
            "7=FAILED 8=CANCELLED",
            "@x",
            "h/a unmoved, h/b unmoved after #0",
        ),
        (
            "b=8 a=7",
            "7=FAILED 8=CANCELLED",
            "@x",
            "h/a unmoved, h/b unmoved after #0",
        ),
        (
            "a=7 b=8",
            "7=FAILED 8=CANCELLED",
            "h:7 h:8",
            "h/a unmoved, h/b unmoved after #0",
        ),
        (
            "a=7 b=8 a=9",
            "7=FAILED 8=CANCELLED 9=PENDING",
            "@x",
            "h/b unmoved after h:9",
        ),
        ("a=7 b=8", "7=UNKNOWN 8=CANCELLED", "@x", "Dependency!"),
        ("a=7 b", "7=COMPLETED", "@x", "h/b unmoved"),
        (
            "a=7_[1-3] b=8",
            "7_1=COMPLETED 7_2=FAILED 7_3=RUNNING 8=CANCELLED",
            "@x",
            "h/a --array=2 unmoved, h/b unmoved after #0 after h:7_3",
        ),
    ] {
        let project = Project::with(steps, rows).chained("a", "b");
        assert_eq!(shown(project.rerun(line)), expected, "{rows}");
    }
}

#[test]
fn only_a_job_that_is_named_goes_without_a_parent_that_failed() {
    let project = Project::with("a=7 b=8", "7=FAILED 8=CANCELLED").chained("a", "b");
    let plan = project.rerun("h:8").unwrap();
    assert!(plan.jobs[0].parents.is_empty());
    assert_eq!(
        plan.warnings[0].message,
        "h:8 was to run after h:7, and will not wait for it now"
    );
}

#[test]
fn a_move_takes_what_waits_and_refuses_what_runs() {
    for (steps, rows, line, expected) in [
        ("a=7", "7=FAILED", "h:7", "g/a"),
        ("a=7", "7=PENDING", "h:7", "g/a moves h:7"),
        ("a=7", "7=RUNNING", "h:7", "Ended!"),
        ("a=7", "7=RUNNING", "@x", ""),
        ("b=7", "7=PENDING", "h:7", "NoFile!"),
        ("a=7 g/a=8", "7=CANCELLED 8=PENDING", "@x", ""),
        (
            "a=7_[1-4]",
            "7_1=COMPLETED 7_2=FAILED 7_[3-4]=PENDING",
            "h:7",
            "g/a --array=2-4 moves h:7_[3-4]",
        ),
        ("a=7_[1-4]", "7_1=RUNNING 7_[3-4]=PENDING", "h:7", "Ended!"),
        (
            "a=7_[1-4]",
            "7_3=PENDING",
            "h:7_3",
            "g/a --array=3 moves h:7_3",
        ),
    ] {
        let project = Project::with(steps, rows);
        assert_eq!(
            shown(project.rerun(&format!("{line} on-g"))),
            expected,
            "{rows}"
        );
    }
}

#[test]
fn a_move_that_has_begun_goes_on_only_while_its_old_job_waits() {
    for (state, expected) in [
        ("PENDING", "g/a unmoved moves h:7"),
        ("RUNNING", ""),
        ("FAILED", "h/a unmoved"),
    ] {
        let mut project = Project::with("a=7 g/a", &format!("7={state}"));
        project.run.steps[1].replaces = Some(project.job("h:7"));
        assert_eq!(shown(project.rerun("@x")), expected, "{state}");
    }
}

#[test]
fn under_max_the_dependencies_grow_only_as_the_points_do() {
    let mut project = Project::new();
    project.run.max = Some(4);
    for (files, points, most) in [("a", 1000, 8_000), ("a b chain", 500, 15_000)] {
        let values = (1..=points).join(",");
        let plan = project.run(&format!("{files} N={values}")).unwrap();
        let mut lengths = [0; 4];
        let mut dependencies = 0;
        for limit in plan.jobs.iter().map(|job| job.limit.unwrap()) {
            dependencies += limit.reach.unwrap_or(lengths[limit.lane]);
            lengths[limit.lane] += 1;
        }
        assert_eq!(lengths, [250; 4]);
        assert!(dependencies <= most, "{files}: {dependencies}");
    }
}
