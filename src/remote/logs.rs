//! Reads logs from an offset.

use std::time::Duration;

use itertools::Itertools;

use super::log_list;
use super::shell::{self, Style};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::slurm::job_id::digits;
use crate::model::slurm::log_pattern::Piece;
use crate::ssh::frame::Event;
use crate::ssh::script::Script;

const LONGEST_PATH: usize = 1 << 16;

/// One log to read.
pub struct Source<'a> {
    /// Paths or globs; the first that matches a file counts.
    pub candidates: &'a [Vec<Piece>],
    /// `None` starts at the last lines.
    pub offset: Option<u64>,
}

/// Streams what [`LogParser`] reads.
pub struct ReadLogs {
    pub script: Script,
    /// How many of the sources fitted.
    pub count: usize,
}

impl ReadLogs {
    /// If all of `sources` fit, it goes on reading them for `duration`.
    pub fn new(sources: &[Source], last_lines: u32, duration: Duration) -> Self {
        let needs = log_list::needs_of(
            sources
                .iter()
                .flat_map(|source| source.candidates)
                .flatten(),
        );
        let mut script = Script::new(needs, &[include_str!("logs.sh")]);
        script.set("lines", last_lines);
        script.line("show_all() {");
        let mut count = 0;
        for (index, source) in sources.iter().enumerate() {
            let line = show_line(index, source);
            if count > 0 && !script.has_room_for(&line, 0) {
                break;
            }
            script.line(line);
            if let Some(path) = source.candidates.last() {
                let follow = if duration.is_zero() { "" } else { " -f" };
                script.by_hand(format!(
                    "tail{follow} -n {last_lines} {}",
                    shell::log_path(path, Style::ByHand)
                ));
            }
            count += 1;
        }
        script.line("}");
        let rounds = if count == sources.len() {
            duration.as_millis() / 500
        } else {
            0
        };
        script.line(format!("watch {rounds}"));
        Self { script, count }
    }
}

/// Finds the file, shows what is new in it, and keeps the offset for the next round in `$atINDEX`.
fn show_line(index: usize, source: &Source) -> String {
    let paths = source
        .candidates
        .iter()
        .map(|path| shell::log_path(path, Style::Script));
    let find = paths.map(|path| format!("newest {path}")).join(" || ");
    let start = match source.offset {
        Some(offset) => offset.to_string(),
        None => "last".to_owned(),
    };
    format!("{find}; show {index} \"${{at{index}:-{start}}}\"; at{index}=$at")
}

/// Each log has then been read as far as it went.
pub fn is_between_rounds(event: &Event) -> bool {
    matches!(event, Event::Open { name: "alive", .. })
}

/// News of the source at this position among those of a [`ReadLogs`].
pub struct LogEvent<'a> {
    pub source: usize,
    pub news: News<'a>,
}

pub enum News<'a> {
    FoundAt(String),
    /// The bytes that follow start here.
    Offset(u64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy)]
enum SectionKind {
    Path,
    Unreadable,
    Bytes { offset: u64 },
}

#[derive(Clone, Copy)]
struct OpenSection {
    kind: SectionKind,
    source: usize,
}

#[derive(Default)]
pub struct LogParser {
    open: Option<OpenSection>,
    path: Vec<u8>,
}

impl LogParser {
    pub fn take<'a>(&mut self, event: Event<'a>) -> Result<Option<LogEvent<'a>>> {
        if let Event::Open { name, .. } = event {
            self.open = parse_name(name);
            self.path.clear();
        }
        let Some(OpenSection { kind, source }) = self.open else {
            return Ok(None);
        };
        let news = match (kind, event) {
            (SectionKind::Bytes { offset }, Event::Open { .. }) => News::Offset(offset),
            (SectionKind::Bytes { .. }, Event::Data(data)) => News::Bytes(data),
            (_, Event::Data(data)) if self.path.len() < LONGEST_PATH => {
                self.path.extend_from_slice(data);
                return Ok(None);
            }
            (SectionKind::Path, Event::Close { .. }) => News::FoundAt(self.path()),
            (SectionKind::Unreadable, Event::Close { .. }) => {
                let message = format!("you may not read {}", self.path());
                return Err(
                    Error::new(ErrorKind::NoLog, message).hint("ask its owner for read permission")
                );
            }
            _ => return Ok(None),
        };
        Ok(Some(LogEvent { source, news }))
    }

    fn path(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }
}

/// `path SOURCE`, `unreadable SOURCE` or `log SOURCE OFFSET`.
fn parse_name(name: &str) -> Option<OpenSection> {
    let words: Vec<_> = name.split(' ').collect();
    let kind = match words[..] {
        ["path", _] => SectionKind::Path,
        ["unreadable", _] => SectionKind::Unreadable,
        ["log", _, offset] => SectionKind::Bytes {
            offset: digits(offset)?,
        },
        _ => return None,
    };
    Some(OpenSection {
        kind,
        source: digits(words[1])?,
    })
}
