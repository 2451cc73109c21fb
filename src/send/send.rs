//! One host's share of a run: as few calls as its jobs allow, and never a blind retry.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::judge::{self, Fate};
use super::plan::Item;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, or_rehearsed};
use crate::model::names::{Branch, Host, ObjectId, Token};
use crate::model::plan::order::Intent;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, Part};
use crate::monitor::Tracking;
use crate::remote::queue;
use crate::remote::send::{self, Code, Place, Submit};
use crate::ssh::frame::{Event, Reply};
use crate::ssh::{Opened, Patience};
use crate::view::progress::Line;

pub struct Sender<'a> {
    pub tracking: &'a Tracking,
    pub host: &'a Host,
    pub path: &'a RemotePath,
    pub branch: &'a Branch,
    pub laptop: &'a Token,
    pub allows_dirty: bool,
    pub unused_pins: Vec<String>,
    pub are_receipts_settled: bool,
    pub taken: HashSet<u64>,
    pub opened: Option<Opened>,
    pub line: Line,
    pub sent: Sent,
}

#[derive(Default)]
pub struct Sent {
    /// Every token has one by the end.
    pub fates: HashMap<Token, Fate>,
    pub errors: Vec<Error>,
    pub warnings: BTreeSet<String>,
    /// The clone was brought to origin's commit.
    pub has_advanced: bool,
    /// Each job had its turn.
    pub is_finished: bool,
}

type Outgoing<'a> = (&'a Item, &'a Intent);

impl Sender<'_> {
    /// With `advance_to`, the clone is fast-forwarded even if no job needs that.
    pub fn send(mut self, jobs: &[Outgoing], advance_to: Option<&ObjectId>) -> Sent {
        match self.send_all(jobs, advance_to) {
            Ok(()) => self.sent.is_finished = true,
            Err(error) => self.sent.errors.push(error),
        }
        for (_, intent) in jobs {
            self.sent
                .fates
                .entry(intent.token.clone())
                .or_insert(Fate::NotSent);
        }
        self.sent
    }

    fn send_all(&mut self, jobs: &[Outgoing], advance_to: Option<&ObjectId>) -> Result<(), Error> {
        if let Some(commit) =
            advance_to.filter(|_| jobs.iter().all(|(item, _)| item.place != Place::Advanced))
        {
            self.call(
                &Code {
                    path: self.path,
                    branch: self.branch,
                    commit,
                    place: Place::Advanced,
                    refuses_edits: false,
                },
                &[],
            )?;
        }
        let parents = self.live_parents(jobs)?;
        let mut waiting: VecDeque<Outgoing> = jobs.iter().copied().collect();
        while let Some((first, _)) = waiting.front().copied() {
            interrupt::check()?;
            // One call takes the jobs that run from the same code and whose parents have their ids.
            let mut batch = Vec::new();
            for (item, intent) in waiting.iter().take_while(|(item, _)| {
                (&item.order.commit, item.place) == (&first.order.commit, first.place)
            }) {
                let mut after = item
                    .after
                    .iter()
                    .map(|id| parents[id].clone())
                    .collect::<Result<Vec<_>, _>>()
                    .map(|ids| ids.concat());
                match intent
                    .traces
                    .follows
                    .as_ref()
                    .map(|token| self.sent.fates.get(token))
                {
                    None if item.follows.is_none() => {}
                    Some(None) => break,
                    Some(Some(Fate::Submitted { submission, .. })) => {
                        after = Ok(vec![submission.id.clone()])
                    }
                    _ if self.tracking.ssh.is_rehearsal() => after = Ok(vec![JobId::default()]),
                    _ => after = Err("the job before it in the chain was not sent".to_owned()),
                }
                // Slurm cannot mix "any of" with "all of", and 19.05 would make the whole list "any of".
                let is_any_of = item
                    .directives
                    .dependency
                    .as_ref()
                    .is_some_and(|own| own.contains('?'));
                if is_any_of && after.as_ref().is_ok_and(|parents| !parents.is_empty()) {
                    after = Err(
                        "its own --dependency has a ?, which cannot be combined with another"
                            .to_owned(),
                    );
                }
                match after {
                    Ok(after) => batch.push(Submit {
                        intent,
                        directives: &item.directives,
                        after,
                    }),
                    Err(why) => {
                        let message = format!("{} was not sent: {why}", item.order.label());
                        self.sent
                            .errors
                            .push(Error::new(ErrorKind::Dependency, message).on(self.host));
                        self.sent.fates.insert(intent.token.clone(), Fate::NotSent);
                    }
                }
            }
            if !batch.is_empty() {
                let branch = first.order.branch.as_ref().unwrap_or(self.branch);
                let code = Code {
                    path: self.path,
                    branch,
                    commit: &first.order.commit,
                    place: first.place,
                    refuses_edits: !self.allows_dirty,
                };
                self.call(&code, &batch)?;
            }
            if self
                .sent
                .fates
                .values()
                .any(|fate| matches!(fate, Fate::Unknown(_)))
            {
                return Err(Error::new(
                    ErrorKind::Unknown,
                    "stopped at a job whose fate is unknown",
                )
                .on(self.host));
            }
            let before = waiting.len();
            waiting.retain(|(_, intent)| !self.sent.fates.contains_key(&intent.token));
            if waiting.len() == before {
                let message = format!("the arguments of {} are too long to send", first.order.path);
                return Err(Error::new(ErrorKind::Sbatch, message)
                    .hint("put them in a committed file")
                    .on(self.host));
            }
        }
        Ok(())
    }

    /// For each `--after` job, what is still to be waited for, or why no child may run. Slurm drops
    /// a dependency on a job that it has forgotten, so this is asked just before the send.
    fn live_parents(
        &self,
        jobs: &[Outgoing],
    ) -> Result<HashMap<JobId, Result<Vec<JobId>, String>>, Error> {
        let ids = Vec::from_iter(
            jobs.iter()
                .flat_map(|(item, _)| item.after.clone())
                .collect::<BTreeSet<_>>(),
        );
        let found = if ids.is_empty() {
            Ok(None)
        } else {
            self.tracking.host(self.host).find_at_once(&ids).map(Some)
        };
        let Some(found) = or_rehearsed(found, || None)? else {
            return Ok(ids
                .into_iter()
                .map(|id| (id.clone(), Ok(vec![id])))
                .collect());
        };
        let decide = |id: &JobId, rows: Vec<Job>| {
            if let Some(job) = rows
                .iter()
                .find(|job| !job.state.is_live() && !job.state.has_completed())
            {
                return Err(format!(
                    "it was to run after {}:{}, whose state is {}",
                    self.host, job.id, job.state
                ));
            }
            let live: Vec<_> = rows.iter().filter(|job| job.state.is_live()).collect();
            match id.part {
                _ if rows.is_empty() => {
                    Err(format!("there is no job {}:{id} to run after", self.host))
                }
                Part::Task(_) | Part::Tasks(_) => {
                    let tasks = live.iter().flat_map(|job| job.id.tasks());
                    Ok(tasks
                        .map(|index| JobId {
                            base: id.base,
                            part: Part::Task(index),
                        })
                        .collect())
                }
                _ => Ok(live
                    .first()
                    .map(|_| JobId::whole(id.base))
                    .into_iter()
                    .collect()),
            }
        };
        Ok(ids
            .iter()
            .zip(found)
            .map(|(id, rows)| (id.clone(), decide(id, rows)))
            .collect())
    }

    /// Gives a fate to each job that the call reached, and to all that it carried if it was cut short.
    fn call(&mut self, code: &Code, batch: &[Submit]) -> Result<(), Error> {
        let mut script = send::script(code);
        let count = if batch.is_empty() {
            0
        } else {
            send::add_jobs(&mut script, self.laptop, batch)
        };
        if count == 0 && !batch.is_empty() {
            return Ok(());
        }
        if count > 0 {
            send::add_tidying(
                &mut script,
                &std::mem::take(&mut self.unused_pins),
                std::mem::take(&mut self.are_receipts_settled),
            );
        }
        let intents: Vec<Intent> = batch[..count]
            .iter()
            .map(|job| job.intent.clone())
            .collect();
        let (ssh, mut reply, mut begun) =
            (&self.tracking.ssh, Reply::default(), self.sent.fates.len());
        self.line.say("updating the clone");
        let ended = ssh.exchange(
            self.host,
            &script,
            self.opened.take(),
            Patience::Usual,
            &mut |event| {
                if matches!(event, Event::Open { name, .. } if name.starts_with("job ")) {
                    begun += 1;
                    self.line.say(format!("submitting job {begun}"));
                }
                reply.take(event)
            },
        );
        if ssh.is_rehearsal() {
            self.sent.fates.extend(
                intents
                    .into_iter()
                    .map(|intent| (intent.token, Fate::NotSent)),
            );
            return or_rehearsed(ended, || ());
        }
        self.sent.has_advanced |= code.place == Place::Advanced && send::is_ready(&reply);
        self.sent.warnings.extend(
            send::folder_complaints(&reply)
                .map(|words| format!("cannot make a log folder: {words}")),
        );

        let jobs = if reply.find("queue").is_some() {
            queue::parse(&reply)
        } else {
            Err(Error::new(ErrorKind::Link, "the queue could not be read"))
        };
        let mut fates = judge::judge(&intents, &send::receipts(&reply), &jobs, &mut self.taken);
        // After a cut, the script may be running on, so a job with no receipt is not known to be unsent.
        let is_open = |intent: &Intent| match fates.get(&intent.token) {
            Some(Fate::Refused(_)) | None => ended.is_err(),
            Some(fate) => matches!(fate, Fate::Unknown(_)),
        };
        let open: Vec<_> = intents.into_iter().filter(is_open).collect();
        if !open.is_empty() {
            self.line.say("finding out what was sent");
            let patience = if interrupt::requested() {
                Patience::LastWord
            } else {
                Patience::Usual
            };
            fates.extend(judge::recover(ssh, self.laptop, &open, &mut self.taken, patience).0);
            let cut = || Fate::Unknown("the link was lost before the answer came".to_owned());
            for intent in open {
                fates.entry(intent.token).or_insert_with(cut);
            }
        }
        self.sent.fates.extend(fates);
        send::error(&reply, self.host).map_or(ended, Err)
    }
}
