//! Every job that a project has sent, and every file that it was told to forget: append-only JSON
//! Lines in the git directory. Each question reads them anew, and keeps only its answer.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;

use super::digest::Digest;
pub use super::history_lines::Summary;
use super::history_lines::{ForgetLine, parse};
use super::{VERSION, Version, check_version, format_1, lines, to_json};
use crate::model::error::Result;
use crate::model::names::{Host, Token};
use crate::model::project::ledger::Forgotten;
use crate::model::reference::{JobRef, NamedJob};
use crate::model::run::PastJob;
use crate::model::run::ids::SendNumber;
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::track::label::{Label, Labels};

pub(super) const FILE: &str = "history.jsonl";

#[derive(Default)]
pub struct History {
    files: Vec<PathBuf>,
    /// What a command that may not write has added.
    unsaved_lines: String,
    /// Its last line is of format 1.
    pub(super) is_format_1: bool,
    on_named_clusters: OnceLock<Result<Vec<Summary>>>,
    tokens: OnceLock<Result<HashSet<String>>>,
}

impl History {
    /// The history in a project's state folder. A torn line is passed over.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let last: Option<Version> = lines::tail(&path)?.lines().rev().find_map(parse);
        let version = last.map_or(VERSION, |last| last.version);
        check_version(version, VERSION, &path)?;
        Ok(Self {
            files: vec![path],
            is_format_1: version == 1,
            ..Self::default()
        })
    }

    pub fn joined(histories: impl IntoIterator<Item = Self>) -> Self {
        let files = histories.into_iter().flat_map(|history| history.files);
        Self {
            files: files.collect(),
            ..Self::default()
        }
    }

    /// In the order in which they were written.
    pub fn each_summary(&self, mut visit: impl FnMut(Summary)) -> Result<()> {
        self.each_line(|line| parse(line).into_iter().for_each(&mut visit))
    }

    /// The last job of this machine's newest send. No clock has a say, and a job that was recovered
    /// late keeps its send's place. On a machine that has sent none, it is the newest of any other.
    pub fn last(&self) -> Result<Option<Summary>> {
        let mut last = None;
        let mut last_of_others: Option<Summary> = None;
        let mut newest_send = SendNumber::default();
        self.each_summary(|sent| {
            if sent.is_of_other_machine {
                if last_of_others
                    .as_ref()
                    .is_none_or(|last| last.at <= sent.at)
                {
                    last_of_others = Some(sent);
                }
                return;
            }
            let send = sent.send.unwrap_or(newest_send);
            if send >= newest_send {
                newest_send = send;
                last = Some(sent);
            }
        })?;
        Ok(last.or(last_of_others))
    }

    pub(super) fn last_submission(&self) -> Result<Option<Submission>> {
        match self.last()? {
            Some(last) => self.find(&last.named()),
            None => Ok(None),
        }
    }

    /// The last `most` of the jobs that are wanted, the newest first.
    pub fn newest(
        &self,
        most: usize,
        is_wanted: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Summary>> {
        let mut newest = VecDeque::new();
        self.each_summary(|sent| {
            if is_wanted(&sent) {
                newest.push_front(sent);
                newest.truncate(most);
            }
        })?;
        Ok(newest.into())
    }

    /// The jobs that were sent with `--clusters`. These are read only once.
    pub fn on_named_clusters(&self, host: &Host) -> Result<Vec<&Summary>> {
        let all = self.on_named_clusters.get_or_init(|| self.read_named());
        let all = all.as_ref().map_err(Clone::clone)?;
        Ok(all.iter().filter(|sent| sent.host == *host).collect())
    }

    /// Not of a job that has the number of one of ct's, and is another.
    pub fn labels<'a>(&self, rows: impl IntoIterator<Item = &'a Job>) -> Result<Labels> {
        let rows = rows.into_iter().into_group_map_by(|row| row.id.number);
        let mut labels = Labels::new();
        self.each_with_number(&rows.keys().copied().collect(), |sent| {
            let mut rows = rows.get(&sent.job.id.number).into_iter().flatten();
            if rows.any(|row| sent.job.is_shown_by(row)) {
                labels.insert(sent.key(), Label::of(&sent));
            }
        })?;
        Ok(labels)
    }

    /// The job of this token, or with no token the newest of this number.
    pub fn find(&self, job: &NamedJob) -> Result<Option<Submission>> {
        Ok(self.find_each(std::slice::from_ref(job))?.pop().flatten())
    }

    pub fn find_each(&self, jobs: &[NamedJob]) -> Result<Vec<Option<Submission>>> {
        let numbers = jobs.iter().map(|job| job.reference.id.number).collect();
        let by_number = self.with_numbers(&numbers)?;
        let by_number = by_number
            .iter()
            .into_group_map_by(|sent| sent.job.id.number);
        let mut found = Vec::new();
        for NamedJob { reference, token } in jobs {
            let is_meant = |sent: &&&Submission| {
                sent.spec.host == reference.host && (token.is_none() || sent.job.token == *token)
            };
            let alike = by_number.get(&reference.id.number).into_iter().flatten();
            let newest = alike
                .filter(is_meant)
                .max_by_key(|sent| sent.job.cluster_time());
            found.push(newest.copied().cloned());
        }
        Ok(found)
    }

    /// On any host, in the order in which they were written.
    pub fn with_numbers(&self, numbers: &BTreeSet<JobNumber>) -> Result<Vec<Submission>> {
        let mut found = Vec::new();
        self.each_with_number(numbers, |sent| found.push(sent))?;
        Ok(found)
    }

    /// The jobs that the attempts with these tokens made.
    pub fn made_by(&self, tokens: &[&Token]) -> Result<Vec<Submission>> {
        let tokens: HashSet<&str> = tokens.iter().map(|token| token.as_str()).collect();
        let mut found = Vec::new();
        if tokens.is_empty() {
            return Ok(found);
        }
        self.each_line(|line| {
            if plain_field(line, r#""token":"#).is_some_and(|token| tokens.contains(token)) {
                found.extend(submission_in(line));
            }
        })?;
        Ok(found)
    }

    /// The jobs that `sent` was to run after.
    pub fn parents(&self, sent: &Submission) -> Result<Vec<NamedJob>> {
        let details = &sent.job.details;
        let mut parents = Vec::new();
        for id in &details.after {
            parents.push(NamedJob::by_number(JobRef::new(&sent.spec.host, id)));
        }
        let known = self.find_each(&parents)?;
        for (parent, known) in parents.iter_mut().zip(known) {
            parent.token = known.and_then(|known| known.job.token);
        }
        let followed = self.made_by(&Vec::from_iter(&details.follows))?;
        parents.extend(followed.iter().map(Submission::named));
        Ok(parents)
    }

    pub(super) fn past_job(&self, submission: Submission) -> Result<PastJob> {
        Ok(PastJob {
            parents: self.parents(&submission)?,
            typed_args: submission.spec.args.clone(),
            submission,
        })
    }

    /// Those of the jobs of the send `first` and of later ones that are wanted.
    pub(super) fn since(
        &self,
        first: SendNumber,
        is_wanted: impl Fn(&Submission) -> bool,
    ) -> Result<Vec<Submission>> {
        let mut found = Vec::new();
        self.each_line(|line| {
            let number = line
                .split_once(r#""run":"#)
                .and_then(|(_, rest)| rest.split(',').next()?.trim().parse().ok());
            if number.map(SendNumber) >= Some(first) {
                found.extend(submission_in(line).filter(&is_wanted));
            }
        })?;
        Ok(found)
    }

    pub(super) fn all(&self) -> Result<Vec<Submission>> {
        let mut all = Vec::new();
        self.each_submission(|sent| all.push(sent))?;
        Ok(all)
    }

    pub(super) fn each_submission(&self, mut visit: impl FnMut(Submission)) -> Result<()> {
        self.each_line(|line| submission_in(line).into_iter().for_each(&mut visit))
    }

    /// Of one project. With `may_keep`, the caller holds the lock.
    pub(super) fn digest(&self, may_keep: bool) -> Result<Digest> {
        let mut digest = match self.files.first() {
            Some(path) => Digest::of(path, may_keep)?,
            None => Digest::default(),
        };
        self.unsaved_lines.lines().for_each(|line| digest.add(line));
        Ok(digest)
    }

    /// The jobs of its last few hundred lines.
    pub fn latest(&self) -> Result<Vec<Summary>> {
        let mut latest = Vec::new();
        for path in &self.files {
            latest.extend(lines::tail(path)?.lines().filter_map(parse::<Summary>));
        }
        Ok(latest)
    }

    /// The tokens are read once, since a long journal comes in many parts.
    pub(super) fn has_token(&self, token: &Token) -> Result<bool> {
        let tokens = self.tokens.get_or_init(|| {
            let mut tokens = HashSet::new();
            self.each_line(|line| {
                // A torn line stands for no job.
                if line.trim_end().ends_with('}') {
                    tokens.extend(plain_field(line, r#""token":"#).map(String::from));
                }
            })?;
            Ok(tokens)
        });
        let tokens = tokens.as_ref().map_err(Clone::clone)?;
        Ok(tokens.contains(token.as_str()))
    }

    /// Adds to the history, and unless `folder` is `None` to its file. The caller holds the lock.
    pub(super) fn append(
        &mut self,
        submissions: &[Submission],
        folder: Option<&Path>,
    ) -> Result<()> {
        let mut text = String::new();
        for submission in submissions {
            text += &to_json(submission)?;
            text.push('\n');
        }
        self.append_text(&text, folder)?;
        if let Some(Ok(tokens)) = self.tokens.get_mut() {
            let new = submissions
                .iter()
                .filter_map(|sent| sent.job.token.as_ref());
            tokens.extend(new.map(Token::to_string));
        }
        Ok(())
    }

    pub(super) fn append_forgotten(
        &mut self,
        forgotten: Vec<Forgotten>,
        folder: Option<&Path>,
    ) -> Result<()> {
        let line = to_json(ForgetLine { forgotten })?;
        self.append_text(&format!("{line}\n"), folder)
    }

    fn append_text(&mut self, text: &str, folder: Option<&Path>) -> Result<()> {
        match folder {
            _ if text.is_empty() => return Ok(()),
            Some(folder) => lines::append(&folder.join(FILE), text)?,
            None => self.unsaved_lines += text,
        }
        self.on_named_clusters.take();
        Ok(())
    }

    fn read_named(&self) -> Result<Vec<Summary>> {
        let mut named = Vec::new();
        for path in &self.files {
            named.extend(Digest::named_clusters_in(path)?);
        }
        let unsaved = self.unsaved_lines.lines().filter_map(parse::<Summary>);
        named.extend(unsaved.filter(|sent| sent.key().cluster.is_some()));
        Ok(named)
    }

    fn each_with_number(
        &self,
        numbers: &BTreeSet<JobNumber>,
        mut visit: impl FnMut(Submission),
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        self.each_line(|line| {
            let id = plain_field(line, r#""id":"#).and_then(|id| id.parse::<JobId>().ok());
            if id.is_some_and(|id| numbers.contains(&id.number))
                && let Some(sent) = submission_in(line)
            {
                visit(sent);
            }
        })
    }

    fn each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        for path in &self.files {
            lines::each(path, &mut visit)?;
        }
        self.unsaved_lines.lines().for_each(visit);
        Ok(())
    }
}

fn submission_in(line: &str) -> Option<Submission> {
    parse(line).or_else(|| format_1::submission_in(line))
}

/// The first string after `key`, which must need no escapes. This is far quicker than parsing.
fn plain_field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(key)?;
    rest.trim_start().strip_prefix('"')?.split('"').next()
}
