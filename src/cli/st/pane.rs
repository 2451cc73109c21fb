//! Reads what the live screen's pane shows. A log is read from its file, and asks Slurm nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use super::own_command::OwnCommand;
use super::watch::News;
use crate::child::{Next, Piped};
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::monitor::Tracking;
use crate::monitor::logs::{Logs, Patterns, Streams};
use crate::view::live::{LiveView, PaneSource};

const LAST_LINES: u32 = 2000;
/// The jobs that the choice only passes over are not read.
const SETTLING: Duration = Duration::from_millis(150);
const ONE_READ: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Numbers the sources, so that a reader can tell when its own is no longer wanted.
#[derive(Default)]
pub struct PaneReader {
    source: Option<PaneSource>,
    current: Arc<AtomicU64>,
}

pub struct Reading {
    source: PaneSource,
    number: u64,
    current: Arc<AtomicU64>,
}

impl PaneReader {
    /// Returns a reading to start, if the view needs another source than before.
    pub fn follow(&mut self, view: &mut LiveView) -> Option<Reading> {
        let source = view.pane_source();
        if source == self.source {
            return None;
        }
        self.source = source.clone();
        view.clear_pane();
        let number = self.current.fetch_add(1, Ordering::SeqCst) + 1;
        Some(Reading {
            source: source?,
            number,
            current: Arc::clone(&self.current),
        })
    }

    pub fn is_current(&self, number: u64) -> bool {
        self.current.load(Ordering::SeqCst) == number
    }
}

impl Reading {
    pub fn run(&self, tracking: &Tracking, sender: &Sender<News>) -> Result<()> {
        self.pause(SETTLING)?;
        match &self.source {
            PaneSource::Log { host, job, streams } => {
                self.follow_log(tracking, host, job, *streams, sender)
            }
            PaneSource::Details { job, .. } => self.show(tracking, job, "--no-sample", sender),
            PaneSource::Plot(job) => self.show(tracking, job, "--plot", sender),
        }
    }

    fn follow_log(
        &self,
        tracking: &Tracking,
        host: &Host,
        job: &Job,
        streams: Streams,
        sender: &Sender<News>,
    ) -> Result<()> {
        let mut logs = Logs::new(&tracking.workspace.runner, host, streams, LAST_LINES);
        let mut patterns = Patterns::default();
        let mut rows = [job.clone()];
        let mut duration = Duration::ZERO;
        let mut pause = Duration::from_secs(2);
        loop {
            let read = patterns.complete(tracking, host, &mut rows).and_then(|()| {
                logs.update(&rows);
                logs.read_while(
                    duration,
                    || self.check().map(|()| true),
                    |_, data| {
                        let _ = sender.send(News::PaneBytes(self.number, data.to_vec()));
                        Ok(())
                    },
                )
            });
            let _ = sender.send(News::PaneNote(self.number, note_on(&logs, &read)));
            if read.is_err() {
                self.pause(pause)?;
                pause = LONGEST_PAUSE.min(pause * 2);
            } else if !job.state.is_live() || logs.all.is_empty() {
                return Ok(());
            } else {
                duration = ONE_READ;
            }
        }
    }

    fn show(
        &self,
        tracking: &Tracking,
        job: &JobRef,
        flag: &str,
        sender: &Sender<News>,
    ) -> Result<()> {
        let mut command = OwnCommand::new(
            tracking.workspace,
            &["show".to_owned(), job.to_string(), flag.to_owned()],
        )
        .detached();
        let mut ct = Piped::spawn(&mut command).map_err(anyhow::Error::from)?;
        loop {
            self.check()?;
            match ct.next().map_err(anyhow::Error::from)? {
                Next::Data(data) => drop(sender.send(News::PaneBytes(self.number, data.to_vec()))),
                Next::Ended(_) => break,
                Next::Quiet => {}
            }
        }
        let _ = sender.send(News::PaneBytes(self.number, ct.stderr().into_bytes()));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.current.load(Ordering::SeqCst) != self.number {
            return Err(Error::interrupted());
        }
        interrupt::check()
    }

    fn pause(&self, duration: Duration) -> Result<()> {
        interrupt::sleep(duration)?;
        self.check()
    }
}

/// Empty for a log that has lines and is being read.
fn note_on(logs: &Logs, read: &Result<()>) -> String {
    match (read, logs.all.first()) {
        (Err(error), _) => error.to_string(),
        (Ok(()), None) => "it has no log".to_owned(),
        (Ok(()), Some(log)) if log.found_at.is_none() => format!("there is no {} yet", log.path()),
        (Ok(()), Some(_)) => String::new(),
    }
}
