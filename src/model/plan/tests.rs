//! Tables for the planner, and for what the outbox lets it resume.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::attempt::begin_attempts;
use super::experiment::{Experiment, ExperimentId};
use super::facts::{Commits, Facts, Origin, Survey};
use super::grid;
use super::ledger::{Ledger, SbatchFile};
use super::outbox::Outbox;
use super::planner::{Plan, plan};
use super::request::{
    JobSettings, NamedFiles, PastJob, Pinning, Request, Rerun, RerunCommit, Retries, Work,
};
use super::run::{Command, CommandKey, Need, Place, Step, StepState};
use super::samples::{file, jobs, now, origin, submission, survey};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::JobNumber;

/// Commits come in the order of their ids. Any file but `broken` can be read.
struct Repository;

impl Commits for Repository {
    fn script(&self, _: &ObjectId, path: &RepoPath) -> Result<String> {
        if path.answers_to("broken") {
            return Err(Error::new(ErrorKind::NoFile, "it is broken"));
        }
        Ok("#!/bin/sh\n".to_owned())
    }

    fn script_named(&self, _: &ObjectId, host: &Host, name: &str) -> Result<Option<SbatchFile>> {
        let mut files = ["g/a", "a", "b", "c"].map(file).into_iter();
        Ok(files.find(|file| file.key.host == *host && file.key.path.answers_to(name)))
    }

    fn differing(&self, _: [&ObjectId; 2], _: &[&str]) -> Vec<String> {
        Vec::new()
    }

    fn describe(&self, _: &ObjectId) -> String {
        String::new()
    }

    fn is_ancestor(&self, commit: &ObjectId, tip: &ObjectId) -> bool {
        commit <= tip
    }
}

/// A project with the hosts `g` and `h`.
struct Project {
    origin: Origin,
    files: Vec<SbatchFile>,
    surveys: BTreeMap<Host, Survey>,
    ledger: Ledger,
    outbox: Outbox,
    days_later: i64,
}

fn host(name: &str) -> Host {
    name.parse().unwrap()
}

impl Project {
    fn new() -> Self {
        Self {
            origin: origin(),
            files: ["g/a", "a", "b", "c"].map(file).into(),
            surveys: BTreeMap::from([(host("g"), survey()), (host("h"), survey())]),
            ledger: Ledger::default(),
            outbox: Outbox::empty(),
            days_later: 0,
        }
    }

    fn on_h(&mut self) -> &mut Survey {
        self.surveys.get_mut(&host("h")).unwrap()
    }

    fn plan(&self, request: Request) -> Result<Plan> {
        let facts = Facts {
            origin: &self.origin,
            files: &self.files,
            commits: &Repository,
            surveys: &self.surveys,
            targets: &BTreeMap::new(),
            ledger: Some(&self.ledger),
            outbox: &self.outbox,
            resumed_jobs: &[],
            pins_by_default: false,
            now: now() + SignedDuration::from_hours(24 * self.days_later),
        };
        plan(&request, &facts)
    }

    /// The steps, then the kinds of the errors.
    fn shown(&self, request: Request) -> String {
        match self.plan(request) {
            Ok(plan) => {
                let errors = plan.errors.iter().map(|error| format!("{:?}!", error.kind));
                plan.run.steps.iter().map(show).chain(errors).join(", ")
            }
            Err(error) => format!("fails: {:?}", error.kind),
        }
    }

    /// Leaves a run in the outbox, with one letter a step: sent, unsent, or of unknown fate.
    fn interrupt(&mut self, request: Request, fates: &str) {
        let mut run = self.plan(request).unwrap().run;
        begin_attempts(&mut run, &self.surveys, now());
        for (number, (step, fate)) in (1..).zip(run.steps.iter_mut().zip(fates.chars())) {
            let sent = step
                .unconfirmed()
                .unwrap()
                .submission(JobNumber(number), None);
            match fate {
                's' => step.state = StepState::Sent(sent.key()),
                'u' => step.state = StepState::Unsent,
                _ => {}
            }
        }
        self.outbox.runs.push(run);
    }
}

fn show(step: &Step) -> String {
    let spec = &step.spec;
    let name = spec.path.file_name().trim_end_matches(".sbatch");
    let mut words = vec![format!("{}/{name}", spec.host)];
    words.extend(spec.env.values().cloned());
    words.extend(spec.options.iter().map(ToString::to_string));
    match step.place {
        Place::MovedClone => {}
        Place::UnmovedClone => words.push("unmoved".to_owned()),
        Place::Pin => words.push(format!("pin {}", spec.commit)),
    }
    for need in &step.needs {
        words.push(match need {
            Need::Job(id) => format!("after job {id}"),
            Need::Step(id) => format!("after step {}", id.0),
        });
    }
    words.extend(
        step.moves
            .iter()
            .map(|moved| format!("moves {}", moved.job)),
    );
    words.extend(step.sent_as().map(|job| format!("is {}", job.number)));
    words.join(" ")
}

fn request(typed: &str, work: Work) -> Request {
    let command = Command {
        key: CommandKey::of(&[vec![typed.to_owned()]]),
        references: Vec::new(),
    };
    Request {
        work,
        command,
        starts_afresh: false,
        experiment: Experiment::new(ExperimentId::unnamed()),
        continues: None,
        options: Vec::new(),
        allows_dirty: false,
    }
}

fn all() -> Request {
    request(
        "all",
        Work::NewFiles {
            hosts: vec![host("g"), host("h")],
            settings: JobSettings::default(),
        },
    )
}

/// File names, and words such as `chain`, `pin`, `X=1,2` and `h:7` for their flags.
fn named(line: &str) -> Request {
    let mut after = Vec::new();
    let mut named = NamedFiles {
        files: Vec::new(),
        points: grid::points(&[], &[], 1).unwrap(),
        is_chain: false,
        settings: JobSettings::default(),
    };
    for word in line.split(' ') {
        match word {
            "chain" => named.is_chain = true,
            "pin" => named.settings.pinning = Pinning::Always,
            _ if word.contains('=') => {
                named.points = grid::points(&[word.parse().unwrap()], &[], 1).unwrap()
            }
            _ if word.contains(':') => after.push(word.parse().unwrap()),
            _ => named.files.push(file(word)),
        }
    }
    let mut request = request(line, Work::NamedFiles(named));
    request.command.references = after;
    request
}

fn past(reference: &str, name: &str, rows: &str) -> PastJob {
    let reference: JobRef = reference.parse().unwrap();
    PastJob {
        submission: submission(&reference.id.number.to_string(), name),
        reference,
        parents: Vec::new(),
        rows: jobs(rows),
    }
}

fn rerun(jobs: impl Into<Vec<PastJob>>) -> Request {
    request(
        "rerun",
        Work::Rerun(Rerun {
            args: None,
            after: Vec::new(),
            retries: Retries::Jobs(jobs.into()),
            commit: RerunCommit::Same,
            other_host: None,
        }),
    )
}

#[test]
fn named_files_become_steps() {
    for (line, expected) in [
        ("a b", "h/a, h/b"),
        ("a pin", "h/a pin c2c2"),
        ("a b a chain", "h/a, h/b after step 0, h/a after step 1"),
        ("a b X=1,2", "h/a 1, h/a 2, h/b 1, h/b 2"),
        ("a b h:7", "h/a after job 7, h/b after job 7"),
        (
            "a b c chain h:7",
            "h/a after job 7, h/b after step 0, h/c after step 1",
        ),
        (
            "a b chain X=1,2",
            "h/a 1, h/a 2, h/b 1 after step 0, h/b 2 after step 1",
        ),
        ("a g:7", "fails: Dependency"),
        ("a broken", "fails: NoFile"),
    ] {
        assert_eq!(Project::new().shown(named(line)), expected, "{line}");
    }
}

#[test]
fn run_all_sends_what_is_new_to_the_hosts_that_can_take_it() {
    type Change = fn(&mut Project);
    let cases: [(Change, &str); 6] = [
        (|_| {}, "g/a, h/a, h/b, h/c"),
        (
            |project| project.ledger.skip(&file("b"), now()),
            "g/a, h/a, h/c",
        ),
        (
            |project| project.files.push(file("broken")),
            "g/a, h/a, h/b, h/c, NoFile!",
        ),
        (
            |project| project.surveys.retain(|name, _| *name == host("g")),
            "g/a",
        ),
        (
            |project| project.on_h().position.edited.push("x".into()),
            "g/a, Dirty!",
        ),
        (
            |project| project.interrupt(named("a b"), "?u"),
            "g/a, h/b, h/c",
        ),
    ];
    for (change, expected) in cases {
        let mut project = Project::new();
        change(&mut project);
        assert_eq!(project.shown(all()), expected);
    }
}

#[test]
fn edits_in_the_clone_do_not_stop_a_pinned_job() {
    let mut project = Project::new();
    project.on_h().position.edited.push("x".into());
    assert_eq!(project.shown(named("a pin")), "h/a pin c2c2");
    assert_eq!(project.shown(named("a")), "Dirty!");
}

#[test]
fn a_repeated_run_sends_only_the_rest() {
    // The first command, what became of its steps, the second command, and its plan.
    for (first, fates, second, expected) in [
        ("a b c", "ssu", "a b c", "h/a is 1, h/b is 2, h/c"),
        ("a b c", "s?u", "a b c", "h/a is 1, h/c"),
        (
            "a b a chain",
            "suu",
            "a b a chain",
            "h/a is 1, h/b after job 1, h/a after step 1",
        ),
        ("a b chain", "su", "a b chain", "h/a is 1, h/b after job 1"),
        ("a X=1,2", "su", "a X=1,2,3", "h/a 1 is 1, h/a 2, h/a 3"),
        ("a b", "su", "a X=1", "h/a 1"),
    ] {
        let mut project = Project::new();
        project.interrupt(named(first), fates);
        assert_eq!(
            project.shown(named(second)),
            expected,
            "{first}, then {second}"
        );
    }
}

#[test]
fn a_sent_job_counts_unless_it_was_cancelled_or_the_code_was_mended() {
    for (queue, commit, days_later, expected) in [
        ("", "c2c2", 6, "h/a is 1"),
        ("", "c2c2", 7, "h/a"),
        ("1=FAILED", "c2c2", 0, "h/a is 1"),
        ("1=CANCELLED", "c2c2", 0, "h/a"),
        ("1=RUNNING", "c3c3", 0, "h/a is 1"),
        ("1=FAILED", "c3c3", 0, "h/a"),
        ("", "c3c3", 0, "h/a"),
    ] {
        let mut project = Project::new();
        project.interrupt(named("a b"), "su");
        project.on_h().queue = Ok(jobs(queue));
        project.origin.commit = commit.parse().unwrap();
        project.days_later = days_later;
        assert_eq!(project.shown(named("a")), expected, "{queue} {commit}");
    }
}

#[test]
fn a_stored_run_ends_once_nothing_of_it_is_left_to_send() {
    // The stored run, what became of its steps, a run that then finishes on h, and what stays.
    for (first, fates, finished, expected) in [
        ("a b", "su", "a b", ""),
        ("a b", "su", "b", ""),
        ("a b", "ss", "c", "h/a is 1, h/b is 2"),
        ("a b", "su", "c", "h/a is 1, h/b"),
        ("a b c", "suu", "c", "h/a is 1, h/b"),
        ("a b", "s?", "a", "h/a is 1, h/b"),
        ("g/a a", "us", "a", "g/a"),
    ] {
        let mut project = Project::new();
        project.interrupt(named(first), fates);
        let run = project.plan(named(finished)).unwrap().run;
        project
            .outbox
            .close(&run, &BTreeSet::from([host("h")]), now());
        let stays = project
            .outbox
            .runs
            .iter()
            .flat_map(|run| &run.steps)
            .map(show)
            .join(", ");
        assert_eq!(stays, expected, "{first} {fates}, then {finished}");
    }
}

#[test]
fn a_rerun_of_an_array_sends_the_failed_or_the_named_tasks() {
    const ROWS: &str = "7_1=COMPLETED 7_2=FAILED 7_3=TIMEOUT 7_4=UNKNOWN 7_5=RUNNING";
    for (jobs, expected) in [
        (vec![past("h:7", "a", ROWS)], "h/a --array=2-3 unmoved"),
        (
            vec![past("h:7_1", "a", "7_1=COMPLETED")],
            "h/a --array=1 unmoved",
        ),
        (vec![past("h:7", "a", "7_1=COMPLETED")], "NoJob!"),
        (vec![past("h:7_9", "a", "")], "NoJob!"),
        (
            vec![past("h:7", "a", ROWS), past("h:7_2", "a", "7_2=FAILED")],
            "h/a --array=2-3 unmoved, NoJob!",
        ),
    ] {
        assert_eq!(Project::new().shown(rerun(jobs)), expected);
    }
}

#[test]
fn a_rerun_takes_the_job_s_own_commit_unless_asked_for_the_latest() {
    for (ran, commit, name, expected) in [
        ("c2c2", RerunCommit::Same, "a", "h/a unmoved"),
        ("c1c1", RerunCommit::Same, "a", "h/a pin c1c1"),
        ("c3c3", RerunCommit::Same, "a", "Origin!"),
        ("c3c3", RerunCommit::Latest, "a", "h/a"),
        ("c1c1", RerunCommit::Latest, "removed", "NoFile!"),
    ] {
        let mut job = past("h:7", name, "7=FAILED");
        job.submission.spec.commit = ran.parse().unwrap();
        assert_eq!(
            Project::new().shown(request(
                "rerun",
                Work::Rerun(Rerun {
                    args: None,
                    after: Vec::new(),
                    retries: Retries::Jobs(vec![job]),
                    commit,
                    other_host: None
                })
            )),
            expected,
            "{ran}"
        );
    }
}

#[test]
fn a_rerun_keeps_a_chain_s_order_only_if_it_has_the_parent() {
    let child = || PastJob {
        parents: vec!["7".parse().unwrap()],
        ..past("h:8", "b", "8=CANCELLED")
    };
    let project = Project::new();
    assert_eq!(
        project.shown(rerun([past("h:7", "a", "7=FAILED"), child()])),
        "h/a unmoved, h/b unmoved after step 0"
    );
    let alone = project.plan(rerun([child()])).unwrap();
    assert!(alone.run.steps[0].needs.is_empty());
    assert_eq!(
        alone.warnings[0].message,
        "h:8 ran after h:7, and will not wait for it now"
    );
}

#[test]
fn a_rerun_keeps_every_parent() {
    let child = PastJob {
        parents: vec!["7".parse().unwrap(), "8".parse().unwrap()],
        ..past("h:9", "c", "9=CANCELLED")
    };
    let jobs = [
        past("h:7", "a", "7=FAILED"),
        past("h:8", "b", "8=FAILED"),
        child,
    ];
    assert_eq!(
        Project::new().shown(rerun(jobs)),
        "h/a unmoved, h/b unmoved, h/c unmoved after step 0 after step 1"
    );
}

#[test]
fn a_move_holds_what_waits_and_refuses_what_runs() {
    for (reference, name, rows, expected) in [
        ("h:7", "a", "7=FAILED", "g/a"),
        ("h:7", "a", "7=PENDING", "g/a moves h:7"),
        ("h:7", "a", "7=RUNNING", "Slurm!"),
        ("h:7", "b", "7=PENDING", "NoFile!"),
        (
            "h:7",
            "a",
            "7_1=COMPLETED 7_2=FAILED 7_[3-4]=PENDING",
            "g/a --array=2-4 moves h:7_[3-4]",
        ),
        ("h:7", "a", "7_1=RUNNING 7_[3-4]=PENDING", "Slurm!"),
        ("h:7_3", "a", "7_3=PENDING", "g/a --array=3 moves h:7_3"),
    ] {
        let rerun = Rerun {
            args: None,
            after: Vec::new(),
            retries: Retries::Jobs(vec![past(reference, name, rows)]),
            commit: RerunCommit::Same,
            other_host: Some(host("g")),
        };
        assert_eq!(
            Project::new().shown(request("rerun", Work::Rerun(rerun))),
            expected,
            "{rows}"
        );
    }
}
