//! A cluster's journals: the lines that read them in another script, and calls of their own.

use std::collections::BTreeSet;

use super::{Operation, clone};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::bookmark::{Bookmark, CHUNK_BYTES, Chunk, JournalAnswer};
use crate::model::journal::claim::{Claim, ClaimStamp};
use crate::model::journal::line::JournalLine;
use crate::model::names::{Host, Token};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::digits;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// What is new in the other machines' journals.
#[derive(Clone, Copy)]
pub struct JournalQuery<'a> {
    /// `None` before the first look.
    pub bookmark: Option<&'a Bookmark>,
    /// It is put there first.
    pub claim: Option<&'a Claim>,
}

/// For a script that has set `$clone`.
pub(super) fn use_journals(script: &mut Script, own: Option<&Token>, claim: Option<&Claim>) {
    script.set("own_journal", own.map_or("", Token::as_str));
    if let Some(claim) = claim {
        script.set("subjects", claim.subjects().join(" "));
        script.set("stamp", claim.stamp);
    }
    script.library(include_str!("journal.sh"));
}

impl JournalQuery<'_> {
    /// For a script that has entered the clone.
    pub(super) fn add_to(&self, script: &mut Script) {
        let own = self.bookmark.map(|bookmark| &bookmark.own);
        use_journals(script, own, self.claim);
        if self.claim.is_some() {
            script.line("put_claims");
        }
        read_from(script, self.bookmark);
    }

    /// For a script that must not wait for the clone's file system.
    pub(super) fn add_by_bookmark(&self, script: &mut Script) {
        if let Some(bookmark) = self.bookmark {
            script.set("clone", &bookmark.clone);
            self.add_to(script);
        }
    }
}

/// For a script that uses the journals.
pub(super) fn read_from(script: &mut Script, bookmark: Option<&Bookmark>) {
    let cursors = Word::text(bookmark.map(cursors).unwrap_or_default());
    script.line(format!("read_journals {CHUNK_BYTES} {cursors}"));
}

fn cursors(bookmark: &Bookmark) -> String {
    let mut text = format!(" {}:skip ", bookmark.own);
    for (name, cursor) in &bookmark.others {
        if cursor.is_ignored {
            text += &format!("{name}:skip ");
        } else {
            text += &format!("{name}:{} ", cursor.bytes);
        }
    }
    text
}

/// `None` if the script had no [`JournalQuery`].
pub(super) fn parse(reply: &Reply) -> Option<JournalAnswer> {
    let stamps = reply.all("claim").filter_map(|claim| digits(&claim.output));
    let mut reading = JournalAnswer {
        clone: reply.find("journal_clone")?.output.clone(),
        journals: BTreeSet::new(),
        chunks: reply.all("journal").filter_map(parse_chunk).collect(),
        troubles: Vec::new(),
        latest_claim: ClaimStamp(stamps.max().unwrap_or(0)),
    };
    for line in reply.output("journals")?.lines() {
        match line.trim_start().split_once(' ') {
            Some((size, file)) if digits::<u64>(size).is_some() => {
                let name = file.strip_suffix(".jsonl");
                reading
                    .journals
                    .extend(name.and_then(|name| name.parse().ok()));
            }
            _ => reading.troubles.push(line.to_owned()),
        }
    }
    Some(reading)
}

/// For a script that has read the journals after the queue. One of those jobs must not pass for a
/// job of this machine's whose reply was lost.
pub(super) fn without_jobs_of_others(mut jobs: Vec<Job>, reply: &Reply) -> Vec<Job> {
    let mut numbers = BTreeSet::new();
    for line in reply.all("journal").flat_map(|chunk| chunk.output.lines()) {
        if let Some(JournalLine::Job(job)) = JournalLine::parse(line.as_bytes()) {
            numbers.insert(job.id.number);
        }
    }
    jobs.retain(|job| !numbers.contains(&job.id.number));
    jobs
}

fn parse_chunk(section: &Section) -> Option<Chunk> {
    let (name, start) = section.detail().split_once(' ')?;
    Some(Chunk {
        journal: name.parse().ok()?,
        start: digits(start)?,
        bytes: section.data().to_vec(),
    })
}

/// For a cluster that the command has nothing else to ask. It calls none of Slurm's commands.
pub struct ReadJournals<'a> {
    pub path: &'a RemotePath,
    pub query: JournalQuery<'a>,
}

impl Operation for ReadJournals<'_> {
    type Answer = Option<JournalAnswer>;

    fn script(&self) -> Script {
        if self.query.bookmark.is_some() {
            let mut script = Script::new(Needs::Shell, &[]);
            self.query.add_by_bookmark(&mut script);
            return script;
        }
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY]).keeping_session();
        clone::enter(&mut script, self.path);
        self.query.add_to(&mut script);
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Option<JournalAnswer>> {
        clone::check_all(reply, host)?;
        Ok(parse(reply))
    }

    fn assumed_answer(&self) -> Option<JournalAnswer> {
        None
    }
}

/// Adds lines to this machine's journal. They are part of the script, so all arrive or none.
pub struct AddToJournal<'a> {
    pub bookmark: &'a Bookmark,
    pub lines: &'a str,
}

impl Operation for AddToJournal<'_> {
    type Answer = ();

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[]).on_stdin().keeping_session();
        script.set("clone", &self.bookmark.clone);
        use_journals(&mut script, Some(&self.bookmark.own), None);
        script.set("entry", self.lines);
        script.line("section journal_lines add_to_journal \"$entry\"");
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<()> {
        let section = reply.section("journal_lines")?;
        if section.succeeded() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Disk, "cannot write in ~/.ct").quoting(&section.stderr))
    }

    fn assumed_answer(&self) {}
}
