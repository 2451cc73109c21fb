//! Carries out a plan and tells the user what came of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::judge::{Fate, still_held, unknown_error};
use super::plan::Plan;
use super::settle::Outcome;
use super::{Afterwards, Dispatch};
use crate::interrupt;
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::plan::order::{Order, Submission};
use crate::model::slurm::job::Job;
use crate::model::units::count;
use crate::view::table::{Fit, Stream, Table};
use crate::view::{self, json, prompt, text};

#[derive(Serialize)]
struct Planned<'a> {
    jobs: [(); 0],
    planned: Vec<&'a Order>,
}

impl Dispatch<'_> {
    /// The end of `-n`.
    pub fn rehearse(self, plan: &Plan, afterwards: &Afterwards) -> Result<Done, Error> {
        if afterwards.json {
            let planned = plan.items.iter().map(|item| &item.order).collect();
            json::print(Planned { jobs: [], planned }, &self.errors)?;
        } else {
            self.preview(plan, Stream::Stdout)?;
            let moves = if plan.advance.is_empty() {
                String::new()
            } else {
                format!("fast-forward {} and ", text::some_of(&plan.advance))
            };
            view::line(format!(
                "would {moves}submit {}",
                count(plan.items.len(), "job")
            ))?;
        }
        Ok(self.errors.into())
    }

    pub fn cancel(self, afterwards: &Afterwards) -> Result<Done, Error> {
        view::note("cancelled; nothing was sent");
        if afterwards.json {
            json::print_list::<()>("jobs", &[], &self.errors)?;
        }
        Ok(self.errors.into())
    }

    /// For jobs that the user named: resumes an interrupted run of them, shows the rest, asks and sends.
    pub fn confirm_and_carry_out(
        self,
        mut plan: Plan,
        is_dry_run: bool,
        is_confirmed: bool,
        afterwards: &Afterwards,
    ) -> Result<Done, Error> {
        self.resume(&mut plan);
        if is_dry_run {
            return self.rehearse(&plan, afterwards);
        }
        if !plan.items.is_empty() {
            self.preview(&plan, Stream::Stderr)?;
            if !is_confirmed
                && !prompt::confirm(&format!("Submit {}?", count(plan.items.len(), "job")), true)?
            {
                return self.cancel(afterwards);
            }
        }
        self.carry_out(&plan, afterwards, false)
    }

    /// With `claims_recovered`, the jobs of earlier runs that have just come to light count as this run's.
    pub fn carry_out(
        mut self,
        plan: &Plan,
        afterwards: &Afterwards,
        claims_recovered: bool,
    ) -> Result<Done, Error> {
        let outcome = self.send(plan)?;
        let earlier = if claims_recovered {
            &self.recovered
        } else {
            &plan.resumed
        };
        let mut jobs: Vec<(Submission, Job)> = earlier
            .iter()
            .map(|sent| {
                (
                    sent.clone(),
                    Job {
                        id: sent.id.clone(),
                        ..sent.as_job()
                    },
                )
            })
            .collect();
        jobs.extend(outcome.intents.iter().filter_map(|intent| {
            match &outcome.fates[&intent.token] {
                Fate::Submitted {
                    submission, job, ..
                } => Some(((**submission).clone(), (**job).clone())),
                _ => None,
            }
        }));
        self.explain(plan, &outcome);
        let printed = if afterwards.json {
            Ok(())
        } else {
            print_references(&jobs)
        };
        let closed = self.close(plan, &outcome);
        let (workspace, mut done) = (self.workspace, Done::from(std::mem::take(&mut self.errors)));
        // The lock must not be held through a wait.
        drop(self);
        done.errors.extend(
            [printed, closed, interrupt::check()]
                .into_iter()
                .filter_map(Result::err),
        );
        done.errors.dedup();
        if workspace.ssh.is_rehearsal() {
            Ok(done)
        } else {
            afterwards.finish(workspace, jobs, done)
        }
    }

    /// A line for each host, and an error for each job that was not sent.
    fn explain(&mut self, plan: &Plan, outcome: &Outcome) {
        for (host, sent) in &outcome.hosts {
            let (mut submitted, mut unsent, mut unknown) = (0, Vec::new(), Vec::new());
            let (mut messages, mut doubt) = (BTreeSet::new(), "");
            // The points of a sweep are refused alike, and are named together.
            let mut refused: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (item, intent) in plan
                .items
                .iter()
                .zip(&outcome.intents)
                .filter(|(item, _)| item.order.host == *host)
            {
                match &outcome.fates[&intent.token] {
                    Fate::Submitted {
                        site_message, job, ..
                    } => {
                        self.errors.extend(still_held(intent, job));
                        submitted += 1;
                        messages.extend(site_message.lines());
                    }
                    Fate::NotSent => unsent.push(item.order.label()),
                    Fate::Unknown(why) => {
                        unknown.push(intent);
                        doubt = why;
                    }
                    Fate::Refused(words) => refused
                        .entry((&item.order.path, words, item.directives.mend))
                        .or_default()
                        .push(item.order.label()),
                }
            }
            for ((_, words, mend), labels) in refused {
                let mend = mend.unwrap_or("mend the file or the options that sbatch names");
                let error = Error::new(
                    ErrorKind::Sbatch,
                    format!("sbatch refused {}", text::some_of(labels)),
                )
                .quoting(words);
                self.errors.push(
                    error
                        .hint(format!("{mend}, then push and run again"))
                        .on(host),
                );
            }
            self.errors.extend(
                sent.errors
                    .iter()
                    .filter(|error| error.kind != ErrorKind::Unknown)
                    .cloned(),
            );
            self.errors.extend(unknown_error(&unknown, doubt));
            if self.workspace.is_dry {
                continue;
            }
            messages
                .iter()
                .for_each(|line| view::note(format!("{host} says: {line}")));
            sent.warnings
                .iter()
                .for_each(|warning| view::warn(format!("{host}: {warning}")));
            let parts = [
                (sent.has_advanced && self.is_behind(host))
                    .then(|| format!("moved to {}", self.commit.short())),
                (submitted > 0).then(|| format!("sent {}", count(submitted, "job"))),
                (!unsent.is_empty()).then(|| format!("not sent: {}", text::some_of(&unsent))),
            ];
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            if !parts.is_empty() {
                view::note(format!("{host}: {}", parts.join(", ")));
            }
            if !unsent.is_empty() && submitted > 0 && !sent.is_finished {
                view::note(format!(
                    "{host}: the same command again sends only the rest"
                ));
            }
        }
    }
}

/// In a pipe just the references, so that `ct kill $(ct run all -y)` works.
fn print_references(jobs: &[(Submission, Job)]) -> Result<(), Error> {
    if !view::stdout_is_terminal() {
        return view::print(
            jobs.iter()
                .map(|(sent, _)| format!("{}\n", sent.reference()))
                .collect::<String>(),
        );
    }
    let mut table = Table::new([("JOB", Fit::Whole), ("FILE", Fit::Cut)]);
    jobs.iter()
        .for_each(|(sent, _)| table.add([sent.reference().to_string(), sent.order.label()]));
    table.print()
}
