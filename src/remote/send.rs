//! The second call of a run: brings the code to one commit, then submits.

use std::collections::{BTreeSet, HashMap};

use super::queue::{self, Selection};
use super::survey::{PIN_LIBRARY, pin_of};
use super::{clone, recovery, shell, slurm};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Branch, Host, ObjectId, Token};
use crate::model::plan::order::Intent;
use crate::model::plan::receipt::{DOUBTFUL_WORDS, Receipt};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::log_pattern::{Piece, log_folders};
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script, Word, words};

/// With a full queue sbatch retries for two minutes. One that takes longer is left to write its receipt.
const PATIENTLY: &str = "$((timeout * 10)) exec";
/// Under `#SBATCH --wait` sbatch stays until the job ends, and the job outlives it.
const BRIEFLY: &str = "$((timeout / 3 + 1)) end_timely";
/// Room for the lines that follow the jobs.
const CLOSING_BYTES: usize = 4 << 10;

/// Where the jobs of one call run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In the clone, fast-forwarded first.
    Advanced,
    /// In the clone, which must be at the commit already.
    Unmoved,
    Pinned,
}

pub struct Code<'a> {
    pub path: &'a RemotePath,
    pub branch: &'a Branch,
    pub commit: &'a ObjectId,
    pub place: Place,
    pub refuses_edits: bool,
}

pub struct Submit<'a> {
    pub intent: &'a Intent,
    pub directives: &'a Directives,
    /// The jobs that must succeed first.
    pub after: Vec<JobId>,
}

/// The script up to the point where the code is in place and checked.
pub fn script(code: &Code) -> Script {
    let mut script = Script::new(Needs::Login, &[clone::LIBRARY, PIN_LIBRARY]).on_stdin();
    clone::aim(&mut script, code.branch, code.commit);
    clone::enter(&mut script, code.path);
    script.line("clone=$PWD");
    match code.place {
        Place::Advanced if code.refuses_edits => {
            script.line("fast_forward section edits is_unedited all")
        }
        Place::Advanced => script.line("fast_forward true"),
        Place::Unmoved => script.line("section head is_at_commit || finish"),
        Place::Pinned => script.line(format_args!("pin {}", Word::text(pin_of(code.commit)))),
    };
    script.line("complete_checkout");
    if code.refuses_edits {
        script.line("section edits is_unedited untracked || finish");
    }
    script.line("tell ready ''");
    script
}

/// Adds as many of `jobs` as fit, and returns how many.
pub fn add_jobs(script: &mut Script, laptop: &Token, jobs: &[Submit]) -> usize {
    script
        .library(slurm::LIBRARY)
        .library(queue::LIBRARY)
        .library(include_str!("send.sh"));
    recovery::use_receipts(script, laptop);
    script.line(format_args!("doubtful=({})", words(DOUBTFUL_WORDS)));
    script.line("command -v sbatch >/dev/null || section sbatch exit 127 || finish");
    script
        .line("section receipts can_keep_receipts || finish")
        .line("batch() {");
    let (mut made, mut count) = (BTreeSet::new(), 0);
    for job in jobs {
        let (early, late) = folders(job);
        let early: Vec<_> = early
            .into_iter()
            .filter(|folder| made.insert(folder.clone()))
            .collect();
        let mut lines = String::new();
        if !early.is_empty() || count == 0 {
            lines += &format!("section folders make_log_folders {}\n", joined(&early));
        }
        lines += &job_lines(job, &late);
        if !script.has_room_for(lines.len() + CLOSING_BYTES) {
            break;
        }
        script.line(lines);
        count += 1;
    }
    script.line("}");
    let names: BTreeSet<_> = jobs
        .iter()
        .flat_map(|job| job.intent.order.env.keys().cloned())
        .collect();
    if !names.is_empty() {
        script.line(format_args!(
            "pass_on {}",
            Word::text(Vec::from_iter(names).join(","))
        ));
    }
    script.line("batch").line("section moved is_at_commit");
    queue::add(
        script,
        Selection::Mine,
        &recovery::clusters(jobs[..count].iter().map(|job| job.intent)),
    );
    count
}

/// Clears away `pins`, and old receipts if all of them are settled. Follows [`add_jobs`].
pub fn add_tidying(script: &mut Script, pins: &[String], are_receipts_settled: bool) {
    for pin in pins.iter().take(20) {
        script.line(format_args!(
            "long_section 900 tidy thin_pin \"$clone\"/{}",
            Word::text(pin)
        ));
    }
    if are_receipts_settled {
        script.line("section tidy prune_receipts");
    }
}

fn joined(words: &[Word]) -> String {
    words
        .iter()
        .map(Word::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The log folders that can be made before sbatch, and those that need its job id.
fn folders(job: &Submit) -> (Vec<Word>, Vec<Word>) {
    let Directives {
        output,
        error,
        chdir,
        array,
        ..
    } = job.directives;
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for pattern in [output, error].into_iter().flatten() {
        for mut folder in log_folders(pattern, &job.intent.traces.name, array.as_ref()) {
            if let Some(chdir) = chdir.as_ref().filter(|_| !pattern.starts_with('/')) {
                folder.insert(0, Piece::Text(format!("{chdir}/")));
            }
            let needs_id = folder.iter().any(|piece| matches!(piece, Piece::JobId(_)));
            if needs_id { &mut late } else { &mut early }.push(shell::log_path(&folder));
        }
    }
    late.dedup();
    (early, late)
}

fn job_lines(job: &Submit, late_folders: &[Word]) -> String {
    let (order, directives) = (&job.intent.order, job.directives);
    let mut command: Vec<String> = Vec::new();
    if !order.env.is_empty() {
        // `--export` would split a value at its commas.
        command.push("env".to_owned());
        command.extend(
            order
                .env
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
    }
    command.push("sbatch".to_owned());
    command.extend(order.options.iter().map(ToString::to_string));
    // The last mention of a variable wins, so the sweep's values beat any in the script's own list.
    if let Some(export) = directives
        .export
        .as_deref()
        .filter(|e| !order.env.is_empty() && *e != "ALL")
    {
        let kept = Some(export).filter(|export| !matches!(*export, "NONE" | "NIL"));
        let names: Vec<_> = kept
            .into_iter()
            .chain(order.env.keys().map(String::as_str))
            .collect();
        command.push(format!("--export={}", names.join(",")));
    }
    if !job.after.is_empty() {
        let own = directives
            .dependency
            .as_ref()
            .map(|own| format!("{own},"))
            .unwrap_or_default();
        let parents: Vec<_> = job.after.iter().map(JobId::to_string).collect();
        command.push(format!("--dependency={own}afterok:{}", parents.join(":")));
        command.push("--kill-on-invalid-dep=yes".to_owned());
    }
    let holds_for_folders = job.intent.is_held_for_folders;
    command.extend(holds_for_folders.then(|| "--hold".to_owned()));
    command.push("--parsable".to_owned());

    let manner = if directives.waits { BRIEFLY } else { PATIENTLY };
    // An absolute path, since under --chdir sbatch would look for a relative one elsewhere.
    let (token, path) = (Word::text(&job.intent.token), Word::text(&order.path));
    let submit = format!(
        "submit {token} {manner} {} \"$PWD\"/{path} {}",
        words(command),
        words(&order.args)
    );
    let mut lines = format!("{} || return\n", submit.trim_end());
    if !late_folders.is_empty() {
        lines += &format!(
            "[ -z \"$job_id\" ] || mkdir -p -- {} 2>/dev/null\n",
            joined(late_folders)
        );
    }
    lines
        + if holds_for_folders {
            "release\nreport || return"
        } else {
            "report || return"
        }
}

pub fn is_ready(reply: &Reply) -> bool {
    reply.find("ready").is_some()
}

/// The receipts of the jobs whose sections came back whole. A token that another sender holds has none.
pub fn receipts(reply: &Reply) -> HashMap<Token, Receipt> {
    let receipts = reply.all("job").filter_map(|(token, section)| {
        let receipt = match section.status {
            0 => Receipt::parse(&section.output),
            1 => Receipt::Void,
            _ => Receipt::Open {
                why: "another sender holds its token".to_owned(),
            },
        };
        Some((token.parse().ok()?, receipt))
    });
    receipts.collect()
}

/// What stopped the batch, other than sbatch.
pub fn error(reply: &Reply, host: &Host) -> Option<Error> {
    let sections = reply.all("receipts").chain(reply.all("job"));
    let unwritable = sections
        .map(|(_, section)| section)
        .find(|section| !section.complaint.is_empty() && section.status != 2);
    let probe_failed = reply
        .find("receipts")
        .filter(|section| !section.succeeded());
    let no_sbatch = reply
        .find("sbatch")
        .and_then(|section| slurm::output(section, "sbatch").err());
    clone::first_error(reply, host)
        .or(no_sbatch.map(|error| error.on(host)))
        .or_else(|| {
            let error = Error::new(
                ErrorKind::Disk,
                "cannot keep receipts in ~/.ct, so no more jobs were sent",
            );
            let hint = format!(
                "the disk is full or you are over quota: free some space with `ct sh {host}`"
            );
            Some(
                error
                    .quoting(&unwritable.or(probe_failed)?.complaint)
                    .hint(hint)
                    .on(host),
            )
        })
}

/// A folder may exist on compute nodes alone, so failing to make one is no reason to hold a job back.
pub fn folder_complaints(reply: &Reply) -> impl Iterator<Item = &str> {
    reply
        .all("folders")
        .filter(|(_, section)| !section.succeeded())
        .map(|(_, section)| section.complaint.trim())
}
