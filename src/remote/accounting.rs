//! sacct and sstat.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::slurm::{self, time, value};
use super::{Operation, end_records};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::reference::JobKey;
use crate::model::run::submission::SentJob;
use crate::model::slurm::gres;
use crate::model::slurm::job::{Exit, Job, Paths, State};
use crate::model::slurm::job_id::JobNumber;
use crate::model::track::reconcile::{Accounting, AccountingStatus};
use crate::model::units::{parse_clock, parse_size};
use crate::ssh::frame::separator;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};

pub const LIBRARY: &str = include_str!("accounting.sh");

/// Starts a section. Accounting that is down must not cost much more than accounting that is off.
pub(super) const SECTION: &str = "long_section $((timeout / 2 + 1))";

/// All of these are in 19.05; one that sacct does not know would fail the whole call.
const FIELDS: &str = "JobID,JobIDRaw,State,ExitCode,Elapsed,Timelimit,Submit,Start,End,User,Partition,\
                      NodeList,AllocTRES,ReqTRES,Reason,WorkDir,JobName";
const IDS_A_CALL: usize = 400;

/// The results of jobs that may have left the queue.
pub struct AccountingQuery<'a> {
    pub jobs: &'a BTreeSet<JobKey>,
    /// Also all that the user ran in 24 hours.
    pub with_last_day: bool,
    /// Those that ct sent. They may have recorded their own ends.
    pub sent: &'a [SentJob],
}

impl AccountingQuery<'_> {
    pub(super) fn add_to(&self, script: &mut Script) {
        script.library(LIBRARY);
        let mut calls = Vec::new();
        if self.with_last_day {
            calls.push(format!(
                "{SECTION} accounting accounting {FIELDS} -X -S \"$(hours_ago 24)\""
            ));
            script.by_hand("sacct -X -S now-24hours");
        }
        let jobs: Vec<_> = self.jobs.iter().collect();
        for on_cluster in jobs.chunk_by(|a, b| a.cluster == b.cluster) {
            let cluster = on_cluster[0].cluster.as_ref();
            let name = slurm::section_name("accounting", cluster);
            for batch in on_cluster.chunks(IDS_A_CALL) {
                let numbers = batch.iter().map(|job| job.number).join(",");
                let selection = format!("-X -j {numbers}{}", slurm::cluster_option(cluster));
                calls.push(format!("{SECTION} {name} accounting {FIELDS} {selection}"));
                script.by_hand(format!("sacct {selection}"));
            }
        }
        script.line(calls.join(" &&\n"));
        end_records::add(script, &self.wanted_of_sent());
    }

    fn wanted_of_sent(&self) -> Vec<&SentJob> {
        let numbers: BTreeSet<_> = self.jobs.iter().map(|job| job.number).collect();
        let sent = self.sent.iter();
        sent.filter(|sent| sent.details.records_end && numbers.contains(&sent.id.number))
            .collect()
    }
}

impl Operation for AccountingQuery<'_> {
    type Answer = Accounting;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        self.add_to(&mut script);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Accounting> {
        let mut jobs = Vec::new();
        let own_records = end_records::parse(reply, &self.wanted_of_sent());
        for section in reply.all("accounting") {
            if !section.succeeded() {
                let status = AccountingStatus::Unavailable(why_unavailable(section));
                return Ok(Accounting {
                    jobs,
                    own_records,
                    status,
                });
            }
            for mut job in rows(&section.output).into_iter().filter_map(parse_row) {
                job.cluster = slurm::cluster_of(section);
                jobs.push(job);
            }
        }
        Ok(Accounting {
            jobs,
            own_records,
            status: AccountingStatus::Answered,
        })
    }

    fn assumed_answer(&self) -> Accounting {
        Accounting {
            jobs: Vec::new(),
            own_records: Vec::new(),
            status: AccountingStatus::Answered,
        }
    }
}

fn why_unavailable(section: &Section) -> String {
    let words = section.stderr.lines().next().unwrap_or("");
    if section.timed_out() {
        "accounting did not answer".to_owned()
    } else if words.contains("disabled") || section.lacked_its_program() {
        "accounting is off".to_owned()
    } else {
        format!("accounting is down ({words})")
    }
}

/// The rows of `sacct -p`. Fields are counted, not lines, since a name may hold a newline.
pub(super) fn rows<const N: usize>(output: &str) -> Vec<[&str; N]> {
    let values: Vec<&str> = output.split(separator()).collect();
    let mut rows = values.as_chunks::<N>().0.to_vec();
    for row in &mut rows {
        row[0] = slurm::first_field(row[0]);
    }
    rows
}

fn parse_row(row: [&str; 17]) -> Option<Job> {
    let [
        id,
        raw_id,
        state,
        exit,
        elapsed,
        limit,
        submit,
        start,
        end,
        user,
        partition,
        nodes,
        given,
        asked,
        reason,
        workdir,
        name,
    ] = row;
    let state = State::new(state);
    let gpus = gres::gpus(given).max(gres::gpus(asked));
    Some(Job {
        id: id.parse().ok()?,
        raw_id: JobNumber::parse(raw_id),
        name: name.to_owned(),
        reason: value(reason),
        user: value(user),
        partition: value(partition),
        nodes: value(nodes),
        // Accounting lists GPUs only where the site tracks them, so none listed is not none.
        gpus: (gpus > 0).then_some(gpus),
        memory_bytes: gres::memory(given).or(gres::memory(asked)),
        elapsed_seconds: parse_clock(elapsed),
        limit_seconds: parse_clock(limit),
        submitted_at: time(submit),
        started_at: time(start),
        ended_at: time(end),
        exit: if state.has_ended() {
            Exit::parse(exit)
        } else {
            None
        },
        paths: Paths {
            workdir: value(workdir),
            ..Paths::default()
        },
        state,
        ..Job::default()
    })
}

/// The most memory that a job has used, in bytes: from sstat while it runs, from sacct afterwards.
pub struct PeakMemory<'a>(pub &'a Job);

impl Operation for PeakMemory<'_> {
    type Answer = Option<u64>;

    fn script(&self) -> Script {
        let Self(job) = self;
        let number = job.raw_number();
        // sstat knows only the host's own cluster.
        let command = if job.state.is_running() && job.cluster.is_none() {
            format!("sstat -a -n -P -o JobID,MaxRSS -j {number}")
        } else {
            let cluster = slurm::cluster_option(job.cluster.as_ref());
            format!("sacct -n -P -u \"$user\" -o JobIDRaw,MaxRSS -j {number}{cluster}")
        };
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        script.line(format!("{SECTION} usage ask {command}"));
        script.by_hand(command.replace("$user", "$USER"));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Option<u64>> {
        let Self(job) = self;
        let spellings = [job.raw_number().to_string(), job.id.to_string()];
        let mut peak = 0;
        // Each line is `JOB.STEP|SIZE`, for one of Slurm's job steps.
        for line in reply.section("usage")?.output.lines() {
            let (job_step, size) = line.split_once('|').unwrap_or_default();
            let id = job_step.split('.').next().unwrap_or_default();
            if spellings.iter().any(|spelling| spelling == id) {
                peak = peak.max(parse_size(size).unwrap_or(0));
            }
        }
        Ok((peak > 0).then_some(peak))
    }

    fn assumed_answer(&self) -> Option<u64> {
        None
    }
}
