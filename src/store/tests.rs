//! Tables for the stored formats.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::history::{self, History};
use super::outbox::{self, Loaded};
use super::sightings::Sightings;
use super::toml_file::Document;
use crate::model::plan::outbox::Outbox;
use crate::model::plan::run::{Run, StepState};
use crate::model::plan::samples::{jobs, submission};

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/formats");

fn load(folder: &Path) -> Outbox {
    match outbox::load(folder, &History::open(folder).unwrap()).unwrap() {
        Loaded::Whole(outbox) => outbox,
        Loaded::Damaged(error) => panic!("{error}"),
    }
}

fn show(run: &Run) -> String {
    let mut words = Vec::new();
    for step in &run.steps {
        let name = step.spec.path.file_name().trim_end_matches(".sbatch");
        words.push(match &step.state {
            StepState::Unsent => format!("{name} unsent"),
            StepState::Sextension(_) => format!("{name} sending"),
            StepState::Sent(job) => format!("{name} {}", job.number),
        });
    }
    if run.has_unlisted_steps {
        words.push("more".to_owned());
    }
    words.join(", ")
}

#[test]
fn every_outbox_opens_and_is_the_same_after_a_save() {
    for (sample, expected) in [
        ("1/unconfirmed", "a sending, b sending, c sending"),
        ("1/half-sent", "a 5001, b 5002, more"),
        ("1/unknown", "a 5001, b sending, more"),
        ("1", "more; eval sending"),
        ("2", "a 5001, b sending, c unsent"),
    ] {
        let opened = load(&Path::new(FORMATS).join(sample));
        assert_eq!(
            opened.runs.iter().map(show).join("; "),
            expected,
            "{sample}"
        );
        let folder = tempfile::tempdir().unwrap();
        outbox::save(&opened, folder.path()).unwrap();
        assert_eq!(
            format!("{:?}", load(folder.path())),
            format!("{opened:?}"),
            "{sample}"
        );
    }
}

#[test]
fn an_outbox_that_cannot_be_read_is_never_taken_for_an_empty_one() {
    for (text, words) in [
        (r#"{"version":3}"#, "format version 3"),
        (r#"{"version":2,"laptop":"a","runs":[{"#, "is damaged"),
        (r#"{"version":1,"laptop":"a"}"#, "is damaged"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(outbox::FILE), text).unwrap();
        let (Err(error) | Ok(Loaded::Damaged(error))) =
            outbox::load(folder.path(), &History::default())
        else {
            panic!("{text} was read");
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
    let kept = Sightings::new(jobs(&format!("1=RUNNING {ended} 3000=UNKNOWN")), true).jobs;
    let numbers: Vec<_> = kept.iter().map(|job| job.id.number.0).collect();
    assert_eq!(numbers, (100..2100).rev().chain([1]).collect_vec());
}
