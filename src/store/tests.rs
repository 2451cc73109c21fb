//! Tables for the stored formats.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::history::{self, History};
use super::runs::{self, Runs};
use super::sightings::Sightings;
use super::toml_file::Document;
use crate::model::error::Result;
use crate::model::run::Run;
use crate::model::run::step::StepState;
use crate::model::samples::{jobs, submission};

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/formats");

fn open(folder: &Path) -> Result<Runs> {
    Runs::open(folder, &History::open(folder)?)
}

fn show(run: &Run) -> String {
    let mut words = Vec::new();
    for step in &run.steps {
        let name = step.spec.path.script_name();
        words.push(match &step.state {
            StepState::Unsent => format!("{name} unsent"),
            StepState::Sending(_) => format!("{name} sending"),
            StepState::Sent(job) => format!("{name} {}", job.id),
        });
    }
    words.join(", ")
}

#[test]
fn every_older_outbox_opens_and_is_the_same_after_its_upgrade() {
    for (sample, expected) in [
        ("1/unsettled", "a sending, b sending, c sending"),
        ("1/half-sent", "a 5001, b 5002"),
        ("1/unknown", "a 5001, b sending"),
        ("1", "eval sending"),
        ("2", "a 5001, b sending, c unsent"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for name in [runs::INDEX, history::FILE] {
            let _ = fs::copy(
                Path::new(FORMATS).join(sample).join(name),
                folder.path().join(name),
            );
        }
        let mut opened = open(folder.path()).unwrap();
        assert_eq!(
            opened.outbox.runs.iter().map(show).join("; "),
            expected,
            "{sample}"
        );
        opened.upgrade().unwrap();
        let index = fs::read_to_string(folder.path().join(runs::INDEX)).unwrap();
        assert!(index.starts_with(r#"{"version":3,"#), "{index}");
        assert_eq!(
            open(folder.path()).unwrap().outbox.runs,
            opened.outbox.runs,
            "{sample}"
        );
    }
}

#[test]
fn an_outbox_that_cannot_be_read_is_never_taken_for_an_empty_one() {
    for (text, words) in [
        (r#"{"version":4}"#, "format version 4"),
        (r#"{"version":3,"laptop":"a"}"#, "is damaged"),
        (r#"{"version":2,"laptop":"a","runs":[{"#, "is damaged"),
        (r#"{"version":1,"laptop":"a"}"#, "is damaged"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(runs::INDEX), text).unwrap();
        let error = match open(folder.path()) {
            Ok(runs) => runs.damage.unwrap(),
            Err(error) => error,
        };
        assert!(error.message.contains(words), "{text}: {error}");
    }
}

#[test]
fn whatever_ends_the_history_the_next_line_is_read() {
    let whole = super::to_json(submission("1", "a")).unwrap();
    for (text, expected) in [
        (String::new(), "2"),
        (format!("{whole}\n"), "1 2"),
        (whole.clone(), "1 2"),
        (whole[..40].to_owned(), "2"),
        (format!("{whole}\r\n\0\0\0"), "1 2"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(history::FILE), &text).unwrap();
        let mut history = History::open(folder.path()).unwrap();
        history
            .append(&[submission("2", "b")], Some(folder.path()))
            .unwrap();
        for history in [history, History::open(folder.path()).unwrap()] {
            assert_eq!(
                history
                    .newest(9, |_| true)
                    .unwrap()
                    .iter()
                    .rev()
                    .map(|sent| &sent.id)
                    .join(" "),
                expected,
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_change_to_a_toml_file_leaves_the_rest_as_typed() {
    for (before, after) in [
        ("", "version = 1\n\n[t]\nk = \"new\"\n"),
        (
            "version = 1\nt.k = 'new' # why\n",
            "version = 1\nt.k = 'new' # why\n",
        ),
        (
            "version = 1\nt = { k = 'old' }\n",
            "version = 1\nt = { k = \"new\" }\n",
        ),
        (
            "\u{feff}version = 1\r\n[t] # a\r\n",
            "\u{feff}version = 1\r\n[t] # a\r\nk = \"new\"\r\n",
        ),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, before).unwrap();
        let mut document = Document::open(file.path()).unwrap();
        document.set(&["t"], "k", "new").unwrap();
        assert_eq!(document.text(), after);
    }
}

#[test]
fn sightings_keep_every_live_job_and_the_newest_ended_ones() {
    let ended = (2..2100).map(|number| format!("{number}=FAILED")).join(" ");
    let kept = Sightings::default()
        .with_jobs(jobs(&format!("1=RUNNING {ended} 3000=UNKNOWN")))
        .jobs;
    let numbers: Vec<_> = kept.iter().map(|job| job.id.number.0).collect();
    assert_eq!(numbers, (100..2100).rev().chain([1]).collect_vec());
}
