//! `--json`: one object, which always has `errors`.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::model::error::Error;
use crate::model::names::{Host, SlurmCluster};
use crate::model::plan::grid::Point;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::JobId;

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

#[derive(Serialize)]
struct Object<'a, T> {
    #[serde(flatten)]
    body: T,
    errors: Vec<&'a Error>,
}

/// JSON lets C1 control characters through, and terminals obey them.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for piece in text.split_inclusive(char::is_control) {
            match piece.chars().next_back().filter(|c| c.is_control()) {
                Some(c) => write!(
                    out,
                    "{}\\u{:04x}",
                    &piece[..piece.len() - c.len_utf8()],
                    u32::from(c)
                )?,
                None => out.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }
}

pub fn print(body: impl Serialize, errors: &[Error]) -> Result<(), Error> {
    // A rehearsal's stdout holds scripts, and it has learnt nothing to report.
    if HAS_PRINTED.swap(true, Ordering::SeqCst) || errors.iter().any(Error::is_silent) {
        return Ok(());
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let object = Object {
        body,
        errors: errors.iter().collect(),
    };
    let written = object
        .serialize(&mut Serializer::with_formatter(&mut out, TerminalSafe))
        .map_err(io::Error::from);
    written
        .and_then(|()| out.write_all(b"\n"))
        .and_then(|()| out.flush())
        .map_err(super::cannot_print)
}

/// An object with one list.
pub fn print_list<T: Serialize>(key: &str, items: &[T], errors: &[Error]) -> Result<(), Error> {
    print(std::collections::BTreeMap::from([(key, items)]), errors)
}

/// A job, with the same fields in every command.
#[derive(Serialize)]
pub struct JobObject<'a> {
    r#ref: String,
    host: &'a Host,
    id: &'a JobId,
    name: &'a str,
    state: &'a State,
    last_state: Option<&'a State>,
    reason: Option<&'a str>,
    user: Option<&'a str>,
    cluster: Option<&'a SlurmCluster>,
    partition: Option<&'a str>,
    nodes: Option<&'a str>,
    gpus: Option<u64>,
    elapsed_seconds: Option<u64>,
    limit_seconds: Option<u64>,
    submitted_at: Option<Timestamp>,
    expected_start_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    exit_code: Option<u32>,
    signal: Option<u32>,
    env: &'a Point,
}

impl<'a> JobObject<'a> {
    pub fn new(host: &'a Host, job: &'a Job, env: Option<&'a Point>) -> Self {
        static NONE: Point = Point::new();
        Self {
            r#ref: format!("{host}:{}", job.id),
            host,
            id: &job.id,
            name: &job.name,
            state: &job.state,
            last_state: job.last_state.as_ref(),
            reason: job.reason.as_deref(),
            user: job.user.as_deref(),
            cluster: job.cluster.as_ref(),
            partition: job.partition.as_deref(),
            nodes: job.nodes.as_deref(),
            gpus: job.gpus,
            elapsed_seconds: job.elapsed_seconds,
            limit_seconds: job.limit_seconds,
            submitted_at: job.submitted_at,
            expected_start_at: job.started_at.filter(|_| job.state.is_waiting()),
            started_at: job
                .started_at
                .filter(|_| job.nodes.is_some() && !job.state.is_waiting()),
            ended_at: job.ended_at,
            exit_code: job
                .telling_exit()
                .filter(|exit| exit.signal == 0)
                .map(|exit| exit.code),
            signal: job
                .exit
                .map(|exit| exit.signal)
                .filter(|signal| *signal > 0),
            env: env.unwrap_or(&NONE),
        }
    }
}
