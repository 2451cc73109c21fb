//! A job's log files, and how far each has been read.

use std::collections::{BTreeSet, HashSet};

use crate::model::error::{Error, ErrorKind, or_rehearsed};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{self, JobId};
use crate::model::slurm::log_pattern::{self, Piece, log_path};
use crate::remote::interactive::first_node;
use crate::remote::logs::{self, Part, Source};
use crate::ssh::Ssh;
use crate::ssh::frame::Event;

/// Slurm's usual `MaxArraySize` is 1,001, and few sites go above this.
const MOST_TASKS: usize = 10_001;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Streams {
    Both,
    Out,
    /// stderr, wherever it goes.
    Err,
}

pub struct Log {
    pub job: JobId,
    pub is_stderr: bool,
    /// Where it was found.
    pub path: Option<String>,
    candidates: Vec<Vec<Piece>>,
    /// `None` until the last lines have been found.
    offset: Option<u64>,
    has_ended: bool,
    is_drained: bool,
}

impl Log {
    /// Where it was found, or else where it is expected.
    pub fn shown_path(&self) -> String {
        self.path.clone().unwrap_or_else(|| {
            self.candidates
                .last()
                .map(|path| log_pattern::display(path))
                .unwrap_or_default()
        })
    }
}

pub struct Logs<'a> {
    ssh: &'a Ssh,
    host: &'a Host,
    streams: Streams,
    lines: u32,
    pub all: Vec<Log>,
    has_looked: bool,
}

/// Asks for the patterns of jobs whose rows have none, which is also how the default looks.
pub fn complete_patterns(ssh: &Ssh, host: &Host, jobs: &mut [Job]) -> Result<(), Error> {
    let Some(first) = jobs.iter().find(|job| job.paths.stdout.is_none()) else {
        return Ok(());
    };
    let reply = or_rehearsed(
        ssh.call(host, &logs::patterns_script(first)),
        Default::default,
    )?;
    let patterns = logs::parse_patterns(&reply);
    for job in jobs {
        if let Some(found) = patterns.get(&job.raw_id.unwrap_or(job.id.base)) {
            job.paths = std::mem::take(&mut job.paths).or(found);
        }
    }
    Ok(())
}

/// A row for each task that may have a log.
fn each_task(job: &Job) -> Vec<Job> {
    let job_id::Part::Tasks(tasks) = &job.id.part else {
        return vec![job.clone()];
    };
    let task = |index| Job {
        id: JobId {
            base: job.id.base,
            part: job_id::Part::Task(index),
        },
        raw_id: None,
        ..job.clone()
    };
    if job.state.is_unknown() {
        tasks.indexes().take(MOST_TASKS).map(task).collect()
    } else {
        Vec::new()
    }
}

impl<'a> Logs<'a> {
    pub fn new(ssh: &'a Ssh, host: &'a Host, streams: Streams, lines: u32) -> Self {
        Self {
            ssh,
            host,
            streams,
            lines,
            all: Vec::new(),
            has_looked: false,
        }
    }

    /// Adds the logs that `jobs` may have by now. One that appears later is read from its start.
    pub fn update(&mut self, jobs: &[Job]) {
        let mut known: HashSet<_> = self
            .all
            .iter()
            .map(|log| (log.job.clone(), log.is_stderr))
            .collect();
        let mut files: BTreeSet<_> = self
            .all
            .iter()
            .filter_map(|log| log.candidates.last().cloned())
            .collect();
        for job in jobs.iter().flat_map(each_task) {
            let (stdout, stderr) = (job.paths.stdout.as_deref(), job.paths.stderr.as_deref());
            let stderr = stderr.filter(|_| stderr != stdout);
            let patterns = match (self.streams, stderr) {
                (Streams::Both, Some(_)) => vec![(false, stdout), (true, stderr)],
                (Streams::Err, Some(_)) => vec![(true, stderr)],
                _ => vec![(false, stdout)],
            };
            for (is_stderr, pattern) in patterns {
                let is_own =
                    job.may_have_written() || log_pattern::is_unique(pattern, job.id.is_array());
                let Some(path) =
                    log_path(&job, pattern).filter(|_| is_own && pattern != Some("/dev/null"))
                else {
                    continue;
                };
                // Tasks may share a file, which is then shown once.
                if !known.insert((job.id.clone(), is_stderr)) || !files.insert(path.clone()) {
                    continue;
                }
                // `%N` is a host name, which is usually the node's name.
                let on_node = pattern
                    .zip(first_node(&job))
                    .filter(|(pattern, _)| pattern.contains("%N"));
                let on_node = on_node.and_then(|(pattern, node)| {
                    log_path(&job, Some(&pattern.replace("%N", &node)))
                });
                self.all.push(Log {
                    job: job.id.clone(),
                    is_stderr,
                    path: None,
                    candidates: on_node.into_iter().chain([path]).collect(),
                    offset: self.has_looked.then_some(0),
                    has_ended: false,
                    is_drained: false,
                });
            }
        }
        // Tasks that share a file keep it growing for as long as any of them runs.
        let is_shared =
            |job: &Job| !log_pattern::is_unique(job.paths.stdout.as_deref(), job.id.is_array());
        let live: Vec<_> = jobs.iter().filter(|job| job.state.is_live()).collect();
        let (any_shared, live_ids) = (
            live.iter().any(|job| is_shared(job)),
            live.iter().map(|job| &job.id).collect::<HashSet<_>>(),
        );
        for log in &mut self.all {
            log.has_ended = !any_shared && !live_ids.contains(&log.job);
            log.is_drained &= log.has_ended;
        }
        self.has_looked = true;
    }

    pub fn has_unread(&self) -> bool {
        self.all.iter().any(|log| !log.is_drained)
    }

    /// Passes new bytes to `sink`, and goes on for `seconds`. After an error it resumes at the next byte.
    pub fn read(
        &mut self,
        seconds: u64,
        sink: &mut impl FnMut(&Log, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut unread: Vec<&mut Log> = self.all.iter_mut().filter(|log| !log.is_drained).collect();
        while !unread.is_empty() {
            let sources: Vec<_> = unread
                .iter()
                .map(|log| Source {
                    candidates: &log.candidates,
                    offset: log.offset,
                })
                .collect();
            let (script, count) = logs::script(&sources, self.lines, seconds);
            let mut batch: Vec<_> = unread.drain(..count).collect();
            let (mut part, mut text) = (None, Vec::new());
            self.ssh.stream(self.host, &script, &mut |event| {
                let source = match &part {
                    Some(
                        Part::Path(source) | Part::Unreadable(source) | Part::Bytes { source, .. },
                    ) => batch.get_mut(*source),
                    None => None,
                };
                match (event, &part, source) {
                    (Event::Open { name, .. }, ..) => {
                        (part, text) = (logs::part(name), Vec::new());
                        if let Some(Part::Bytes { source, offset }) = part
                            && let Some(log) = batch.get_mut(source)
                        {
                            log.offset = Some(offset);
                        }
                    }
                    (Event::Data(data), Some(Part::Bytes { .. }), Some(log)) => {
                        sink(log, data)?;
                        log.offset = log
                            .offset
                            .map(|offset| offset.saturating_add(data.len() as u64));
                    }
                    (Event::Data(data), ..) if text.len() < 1 << 16 => text.extend_from_slice(data),
                    (Event::Close { .. }, Some(Part::Path(_)), Some(log)) => {
                        log.path = Some(String::from_utf8_lossy(&text).into_owned())
                    }
                    (Event::Close { .. }, Some(Part::Unreadable(_)), _) => {
                        let message =
                            format!("you may not read {}", String::from_utf8_lossy(&text));
                        return Err(Error::new(ErrorKind::NoLog, message)
                            .hint("ask its owner for read permission"));
                    }
                    _ => {}
                }
                Ok(())
            })?;
            for log in batch {
                log.offset.get_or_insert(0);
                log.is_drained = log.has_ended;
            }
        }
        Ok(())
    }
}
