//! Brings a project and its clusters' journals up to date with each other.

use std::collections::{BTreeMap, BTreeSet};

use super::Workspace;
use crate::interrupt;
use crate::model::error::{Error, Result, successes};
use crate::model::journal::bookmark::JournalAnswer;
use crate::model::journal::claim::{Claim, ClaimStamp};
use crate::model::names::Host;
use crate::model::words::count;
use crate::remote::Runner;
use crate::remote::journal::{AddToJournal, JournalQuery, ReadJournals};
use crate::ssh::fan_out::fan_out;
use crate::store::journals::{Bookmarks, Journals};
use crate::store::project_file::ProjectFile;
use crate::store::records::Records;

pub type JournalAnswers = Vec<(Host, JournalAnswer)>;

/// What came of reading some clusters' journals to their ends.
#[derive(Default)]
pub struct Exchanged {
    /// Where another machine may be inside sbatch.
    pub hosts_in_doubt: BTreeSet<Host>,
    pub latest_claim: ClaimStamp,
    /// Of the hosts whose journals could not be read to their ends.
    pub errors: Vec<Error>,
}

impl Exchanged {
    pub fn require_all_hosts(self) -> Result<()> {
        self.errors.into_iter().next().map_or(Ok(()), Err)
    }
}

/// The parts of the records that the hosts' threads share.
pub struct JournalReader<'a> {
    pub runner: &'a Runner,
    pub file: &'a ProjectFile,
    pub bookmarks: &'a Bookmarks,
    pub claim: Option<&'a Claim>,
}

impl<'a> JournalReader<'a> {
    pub fn new(workspace: &'a Workspace, records: &'a Records) -> Self {
        Self {
            runner: &workspace.runner,
            file: &records.file,
            bookmarks: &records.bookmarks,
            claim: None,
        }
    }

    pub fn query(&self, host: &Host) -> JournalQuery<'a> {
        JournalQuery {
            bookmark: self.bookmarks.hosts.get(host),
            claim: self.claim,
        }
    }

    /// In a call of its own to each. A host that fails adds to `errors`.
    pub fn read(&self, hosts: &[Host], errors: &mut Vec<Error>) -> JournalAnswers {
        let answers = fan_out(hosts, |host| {
            let operation = ReadJournals {
                path: self.file.clone_on(host)?,
                query: self.query(host),
            };
            let _progress = self.runner.sink.progress(host, "reading what was sent");
            let reading = self.runner.run(host, &operation)?;
            Ok(reading.map(|reading| (host.clone(), reading)))
        });
        successes(answers, errors).into_iter().flatten().collect()
    }
}

/// Reads the journals on `hosts`, for a command that holds the lock.
pub fn exchange_with(
    workspace: &Workspace,
    records: &mut Records,
    hosts: &[Host],
    claim: Option<&Claim>,
) -> Result<Exchanged> {
    let mut errors = Vec::new();
    let reader = JournalReader {
        claim,
        ..JournalReader::new(workspace, records)
    };
    let readings = reader.read(hosts, &mut errors);
    let mut exchanged = exchange(workspace, records, readings)?;
    exchanged.errors.extend(errors);
    Ok(exchanged)
}

/// Takes in `readings`, reads on where they do not reach the end, and adds to this machine's journals.
pub fn exchange(
    workspace: &Workspace,
    records: &mut Records,
    mut readings: JournalAnswers,
) -> Result<Exchanged> {
    let hosts: Vec<_> = readings.iter().map(|(host, _)| host.clone()).collect();
    let mut exchanged = Exchanged::default();
    let mut jobs = BTreeMap::new();
    while !readings.is_empty() {
        let mut unfinished = Vec::new();
        for (host, reading) in readings {
            let learnt = records.learn(&host, &reading)?;
            *jobs.entry(host.clone()).or_default() += learnt.jobs;
            exchanged.latest_claim = exchanged.latest_claim.max(reading.latest_claim);
            if learnt.has_open_attempts {
                exchanged.hosts_in_doubt.insert(host.clone());
            }
            if learnt.has_more {
                unfinished.push(host);
            }
        }
        readings = JournalReader::new(workspace, records).read(&unfinished, &mut exchanged.errors);
        interrupt::check()?;
    }
    for (host, jobs) in jobs {
        tell_of_jobs(workspace, &host, jobs);
    }
    upload(workspace, records, &hosts);
    Ok(exchanged)
}

/// Adds the queued lines to this machine's journals. What fails stays queued for the next command.
pub fn upload(workspace: &Workspace, records: &Records, hosts: &[Host]) {
    if !records.is_writable() {
        return;
    }
    let journals = records.journals();
    let mut queues = Vec::new();
    for host in hosts {
        let pieces = journals.queue(host);
        if let Some(bookmark) = records.bookmarks.hosts.get(host)
            && !pieces.is_empty()
        {
            queues.push((host, bookmark, pieces));
        }
    }
    let ends: Vec<Result<()>> = fan_out(queues, |(host, bookmark, pieces)| {
        let _progress = workspace.sink.progress(host, "recording what was sent");
        for piece in pieces {
            let lines = &piece.lines()?;
            workspace
                .runner
                .run(host, &AddToJournal { bookmark, lines })?;
            piece.remove()?;
        }
        Ok(())
    });
    for error in ends.into_iter().filter_map(Result::err) {
        if !interrupt::requested() {
            let words = "other machines do not know all that this one has sent; ";
            workspace.sink.warn(&error.prefixed(words));
        }
    }
}

fn tell_of_jobs(workspace: &Workspace, host: &Host, jobs: usize) {
    if jobs > 0 {
        let jobs = count(jobs, "job");
        let note = format!("{host}: another machine has sent {jobs}");
        workspace.sink.note(&note);
    }
}

/// For commands that do not hold the lock. They take it only if there is something to learn.
impl Workspace {
    /// Costs a project that has one machine no call.
    pub fn learn_from_other_machines(&self) -> Result<()> {
        let project = self.project()?;
        if Journals::of(&project).bookmarks()?.has_other_machines() {
            self.learn_from_all_targets()?;
        }
        Ok(())
    }

    pub fn learn_from_all_targets(&self) -> Result<()> {
        if self.is_read_only() {
            return Ok(());
        }
        let project = self.project()?;
        let reader = JournalReader {
            runner: &self.runner,
            file: &Records::settings_of(&project)?,
            bookmarks: &Journals::of(&project).bookmarks()?,
            claim: None,
        };
        let mut errors = Vec::new();
        let mut readings = reader.read(&reader.file.hosts(), &mut errors);
        interrupt::check()?;
        readings.retain(|(host, reading)| {
            let bookmark = reader.bookmarks.hosts.get(host);
            bookmark.is_none_or(|bookmark| bookmark.is_behind(reading))
        });
        if !readings.is_empty() {
            let mut records = Records::lock(&project)?;
            errors.extend(exchange(self, &mut records, readings)?.errors);
        }
        for error in errors {
            let words = "ct cannot tell what other machines have sent there; ";
            self.sink.warn(&error.prefixed(words));
        }
        Ok(())
    }

    /// Takes in what came with the answer to another question, with no call and no waiting.
    pub fn learn_in_passing(&self, host: &Host, reading: &JournalAnswer) -> Result<()> {
        let project = self.project()?;
        if let Some(mut records) = Records::lock_if_free(&project)? {
            tell_of_jobs(self, host, records.learn(host, reading)?.jobs);
        }
        Ok(())
    }
}
