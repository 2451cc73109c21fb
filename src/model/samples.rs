//! Small values for the tests' tables.

use jiff::Timestamp;

use super::plan::facts::{Origin, Position, Survey};
use super::project::ledger::SbatchFile;
use super::run::Run;
use super::run::ids::{PointId, RunId};
use super::run::spec::JobSpec;
use super::run::step::Step;
use super::run::submission::{JobDetails, SentJob, Submission};
use crate::model::names::{FileKey, Sha256};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::{JobId, Part};

pub fn now() -> Timestamp {
    "2026-06-01T00:00:00Z".parse().unwrap()
}

pub fn origin() -> Origin {
    Origin {
        remote: Default::default(),
        branch: "main".parse().unwrap(),
        commit: "c2c2".parse().unwrap(),
        is_snapshot: false,
    }
}

/// `1=RUNNING 2_[1-3]=PENDING`
pub fn jobs(rows: &str) -> Vec<Job> {
    let mut jobs = Vec::new();
    for row in rows.split_whitespace() {
        let (id, state) = row.split_once('=').unwrap();
        jobs.push(Job {
            id: id.parse().unwrap(),
            state: State::new(state),
            ..Job::default()
        });
    }
    jobs
}

/// `a` is `slurm/h/a.sbatch` on the host `h`, and `g/a` is on `g`.
pub fn file(name: &str) -> SbatchFile {
    let (host, name) = name.split_once('/').unwrap_or(("h", name));
    let path = format!("slurm/{host}/{name}.sbatch");
    SbatchFile {
        key: FileKey {
            host: host.parse().unwrap(),
            path: path.parse().unwrap(),
        },
        blob: "b10b".parse().unwrap(),
        sha256: Sha256::of(name.as_bytes()),
        link_sha256: None,
    }
}

/// A clean clone at origin's commit.
pub fn survey() -> Survey {
    Survey {
        folder: "/demo".to_owned(),
        position: Position {
            head: Some(origin().commit),
            branch: Some(origin().branch),
            edited: Vec::new(),
            tags: Default::default(),
        },
        has_submodules: false,
        has_accounting: true,
        clock: now(),
        site_clusters: String::new(),
        queue: Ok(Vec::new()),
        known_commits: None,
        idle_pins: Vec::new(),
    }
}

pub fn spec(name: &str) -> JobSpec {
    let file = file(name);
    JobSpec {
        host: file.key.host,
        path: file.key.path,
        commit: origin().commit,
        sha256: Some(file.sha256),
        branch: Some(origin().branch),
        pinned: false,
        pin_is_automatic: false,
        passed_env: Default::default(),
        of_other_machine: Default::default(),
        options: Vec::new(),
        args: Vec::new(),
        env: Default::default(),
        run_name: None,
        continues: 0,
        snapshot: false,
        defaults: Default::default(),
    }
}

/// With `7_[1-5]` as its id, an array.
pub fn submission(id: &str, name: &str) -> Submission {
    let id: JobId = id.parse().unwrap();
    let spec = spec(name);
    let mut details = JobDetails::of(&spec.path, &Directives::default(), "/demo");
    if let Part::Tasks(tasks) = id.part {
        details.array = Some(tasks);
    }
    let job = SentJob {
        id: JobId::whole(id.number),
        cluster: None,
        token: Some(format!("t{}", id.number).parse().unwrap()),
        send: None,
        not_before: None,
        submitted_at: None,
        at: now(),
        details,
    };
    Submission { job, spec }
}

pub fn point(name: &str) -> PointId {
    PointId::first_free(&spec(name).path, &[], &Default::default(), |_| false)
}

/// `a=1 a=2_[1-3] b`: the point `a` has had two jobs, and `b` is not sent yet.
pub fn run_of(steps: &str) -> Run {
    let mut run = Run::new(RunId::Named("x".parse().unwrap()));
    for word in steps.split_whitespace() {
        run.steps.push(match word.split_once('=') {
            Some((name, id)) => Step::of_submission(point(name), submission(id, name)),
            None => Step::new(point(word), spec(word)),
        });
    }
    run
}
