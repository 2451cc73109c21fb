//! Takes what other machines have sent from their journals into the runs and the history.

use std::collections::HashSet;

use itertools::Itertools;

use super::VERSION;
use super::records::Records;
use crate::model::error::Result;
use crate::model::journal::bookmark::{Author, Bookmark, JournalAnswer};
use crate::model::journal::line::{Header, JournalEntry};
use crate::model::journal::news::JournalNews;
use crate::model::names::{Host, Token};
use crate::model::run::ids::RunId;
use crate::model::run::step::Step;
use crate::model::run::submission::Submission;

/// What one reading has brought.
#[derive(Default)]
pub struct Learnt {
    pub jobs: usize,
    /// Another machine may be inside sbatch.
    pub has_open_attempts: bool,
    /// Another call will bring more.
    pub has_more: bool,
}

impl Records<'_> {
    /// The bookmark moves last, since reading a line twice does no harm.
    pub fn learn(&mut self, host: &Host, reading: &JournalAnswer) -> Result<Learnt> {
        let old = self.bookmarks.hosts.get(host).cloned();
        let mut bookmark = match &old {
            Some(old) if old.clone == reading.clone => old.clone(),
            _ => Bookmark::new(reading.clone.clone()),
        };
        let mut learnt = Learnt::default();
        // With no runs to save them in, the lines must stay unread.
        if self.runs.damage.is_none() {
            let new = bookmark.advance(host, reading, |header| self.author_of(header, host));
            for warning in &new.warnings {
                self.project.sink.warn(warning);
            }
            learnt = self.take_in(JournalNews::of(new.lines, &self.runs.outbox))?;
            learnt.has_more = new.has_more;
        }
        let is_begun = old.as_ref().is_some_and(|old| old.own == bookmark.own);
        if !is_begun || !reading.journals.contains(&bookmark.own) {
            // Under its old name, the others would go on reading where they had stopped.
            bookmark.own = Token::random();
            self.begin_journal(host)?;
        }
        if old.as_ref() != Some(&bookmark) {
            self.bookmarks.hosts.insert(host.clone(), bookmark);
            if self.is_writable() {
                self.journals().save(&self.bookmarks)?;
            }
        }
        Ok(learnt)
    }

    /// For `ct init`, after which a journal that was left out may fit.
    pub fn reconsider_journals(&mut self) {
        for bookmark in self.bookmarks.hosts.values_mut() {
            bookmark.others.retain(|_, cursor| !cursor.is_ignored);
        }
    }

    /// As with a clone, the same remote or the same first commit shows that it is this project.
    fn author_of(&self, header: &Header, host: &Host) -> Author {
        if header.version > VERSION {
            return Author::NewerCt;
        }
        let repo = &self.project.repo;
        let first_commit = header.first_commit.as_ref();
        let is_of_project = first_commit.is_none_or(|first| repo.commit(first.as_str()).is_some())
            || repo.is_shallow()
            || header.origin.is_some() && header.origin == self.origin_digest();
        if !is_of_project {
            let name = &header.project;
            return Author::Stranger(format!("it is of another repository, called {name}"));
        }
        if header.host == *host {
            return Author::Project;
        }
        if self.file.targets.contains_key(&header.host) {
            return Author::OtherTarget;
        }
        let name = &header.host;
        Author::Stranger(format!(
            "its jobs went to {name}, and a cluster needs the same name on every machine"
        ))
    }

    /// The runs are saved before the history, which says what is known.
    fn take_in(&mut self, mut news: JournalNews) -> Result<Learnt> {
        news.entries = self.leave_out_what_is_known(news.entries)?;
        let mut learnt = Learnt::default();
        let with_outcomes = news.runs_with_outcomes(&self.runs.outbox);
        if news.entries.is_empty() && with_outcomes.is_empty() {
            return Ok(learnt);
        }
        self.runs_learnt_of.extend(with_outcomes);
        let steps = news.entries.iter().map(|entry| &entry.step);
        learnt.has_open_attempts = steps.clone().any(|step| step.unconfirmed().is_some());
        let mut jobs = news.confirmed;
        jobs.extend(steps.filter_map(Step::submission));
        learnt.jobs = jobs.len();

        let id_of = |entry: &JournalEntry| entry.run.as_ref().map(|run| run.id.clone());
        for (id, entries) in news.entries.into_iter().into_group_map_by(id_of) {
            if let Some(id) = id {
                self.merge_into_run(&id, entries);
                self.runs_learnt_of.insert(id);
            }
        }
        let outbox = &mut self.runs.outbox;
        outbox.mark_unsent(|open| news.without_job.contains(open.token()));
        self.save_runs()?;
        self.record(&jobs)?;
        if let Some(ledger) = &self.file.ledger {
            for run in &mut self.runs.outbox.runs {
                run.call_off(|step| step.is_sent_by(ledger));
            }
        }
        self.save_runs()?;
        Ok(learnt)
    }

    fn leave_out_what_is_known(&self, entries: Vec<JournalEntry>) -> Result<Vec<JournalEntry>> {
        // The Python ct's jobs have no tokens.
        let jobs = entries.iter().filter_map(|entry| entry.step.sent());
        let without_token = jobs.filter(|job| job.token.is_none());
        let numbers = without_token.map(|job| job.id.number).collect();
        let namesakes = self.history.with_numbers(&numbers)?;
        let namesakes: HashSet<_> = namesakes.iter().map(Submission::named).collect();
        let mut new = Vec::new();
        for entry in entries {
            let is_known = match entry.step.token() {
                Some(token) => self.history.has_token(token)?,
                None => entry.step.job().is_none_or(|job| namesakes.contains(&job)),
            };
            if !is_known {
                new.push(entry);
            }
        }
        Ok(new)
    }

    /// A run whose file is damaged costs only itself: the history still gets its jobs.
    fn merge_into_run(&mut self, id: &RunId, entries: Vec<JournalEntry>) {
        let mut run = match self.runs.load_or_new(id.clone()) {
            Ok(run) => run,
            Err(error) => return self.project.sink.warn(&error),
        };
        let last_sent_at = run.last_sent_at();
        let mut steps = Vec::new();
        for JournalEntry { run: theirs, step } in entries {
            if let Some(theirs) = theirs {
                let is_newer = step.sent_at() >= last_sent_at;
                if is_newer || run.max.is_none() {
                    run.max = theirs.max.or(run.max);
                }
                if !theirs.spread_over.is_empty() && (is_newer || !run.is_spread()) {
                    run.spread_over = theirs.spread_over;
                }
            }
            steps.push(step);
        }
        run.spread_over
            .retain(|host| self.file.targets.contains_key(host));
        run.merge(steps);
        self.runs.outbox.put_in_place(run);
    }
}
