//! `ct get`: lists files and reads them inside frames, where a greeting cannot spoil them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use itertools::izip;
use jiff::Timestamp;

use super::Operation;
use super::shell::{self, Style};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::model::run::pin::Pin;
use crate::model::slurm::job_id::digits;
use crate::ssh::frame::{garbled, separator};
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// Has the format that [`parse_files`] reads.
pub(super) const STAT_LIBRARY: &str = include_str!("stat.sh");

/// `.ct/pins/NAME`
const PARTS_OF_A_PIN: usize = 3;

/// Where relative paths start.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Configured(RemotePath),
    /// A folder as Slurm reported it.
    Exact(String),
}

#[derive(Debug, PartialEq)]
pub struct RemoteFile {
    /// Absolute. A byte that is not UTF-8 stands as a zero and its two hex digits.
    pub path: String,
    /// Where it goes below the destination. Not yet checked: it comes from the cluster.
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

pub struct ListFiles<'a> {
    pub base: &'a Base,
    pub patterns: &'a [&'a RemotePath],
}

pub struct Listing {
    pub files: Vec<RemoteFile>,
    /// find's words about what it could not read.
    pub stderr: Option<String>,
    /// Those that hold other files of these names.
    pub pins: Vec<Pin>,
    /// The links of a pin that were not followed.
    pub left_out: Vec<String>,
}

impl RemoteFile {
    /// As the cluster has it.
    pub fn raw_path(&self) -> PathBuf {
        let mut pieces = self.path.split('\0');
        let mut bytes = Vec::from(pieces.next().unwrap_or(""));
        for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
            bytes.extend(u8::from_str_radix(digits, 16));
            bytes.extend(rest.as_bytes());
        }
        OsString::from_vec(bytes).into()
    }
}

/// A listing's text with no byte lost. No path has a zero.
fn whole_text(section: &Section) -> String {
    let Some(bytes) = &section.bytes else {
        return section.output.clone();
    };
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02X}")));
    }
    text
}

impl Base {
    fn word(&self, style: Style) -> Word {
        match self {
            Self::Configured(path) => shell::folder(path, style),
            Self::Exact(path) => Word::text(path),
        }
    }
}

impl std::fmt::Display for Base {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Configured(path) => path.fmt(out),
            Self::Exact(path) => path.fmt(out),
        }
    }
}

impl Operation for ListFiles<'_> {
    /// One for each pattern.
    type Answer = Vec<Listing>;

    fn script(&self) -> Script {
        let mut script =
            Script::new(Needs::Login, &[STAT_LIBRARY, include_str!("files.sh")]).keeping_session();
        enter_base(&mut script, self.base);
        script.line("tell base \"$PWD\"");
        for pattern in self.patterns {
            let exact = shell::exact(pattern, Style::Script);
            let glob = shell::glob(pattern, Style::Script);
            script.line(format!(
                "tell pattern {exact}; find_all() {{ with_matches \"$1\" {exact} {glob}; }}"
            ));
            script.line("long_section $((timeout * 20)) list find_all list");
            if pattern.is_relative() && matches!(self.base, Base::Configured(_)) {
                script.line("long_section $((timeout * 20)) coming list_coming");
                script.line("section pins pins_with_matches; tell links ''");
            } else {
                script.line("tell coming ''; tell pins ''; section links find_all links_left_out");
            }
            script.by_hand(format!(
                "find -L {} -type f",
                shell::glob(pattern, Style::ByHand)
            ));
        }
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<Listing>> {
        let entered = reply.section("enter")?;
        if !entered.succeeded() {
            return Err(
                Error::new(ErrorKind::NoFile, "cannot enter the folder").quoting(&entered.stderr)
            );
        }
        let base = &reply.section("base")?.output;
        let mut listings = Vec::new();
        for (pattern, expanded, list, coming, pins, links) in izip!(
            self.patterns,
            reply.all("pattern"),
            reply.all("list"),
            reply.all("coming"),
            reply.all("pins"),
            reply.all("links")
        ) {
            let dropped = parts_to_drop(pattern, &expanded.output);
            let mut files = parse_files(&whole_text(list), base, dropped)?;
            files.extend(parse_files(&whole_text(coming), base, PARTS_OF_A_PIN)?);
            let links = links
                .output
                .lines()
                .map(|link| link.trim_start_matches("./"));
            listings.push(Listing {
                files,
                stderr: (!list.succeeded()).then(|| list.stderr.clone()),
                pins: pins
                    .output
                    .lines()
                    .filter_map(|line| line.parse().ok())
                    .collect(),
                left_out: links.map(String::from).collect(),
            });
        }
        Ok(listings)
    }

    fn assumed_answer(&self) -> Vec<Listing> {
        let listing = |pattern: &&RemotePath| {
            let file = RemoteFile {
                path: pattern.to_string(),
                name: pattern.to_string(),
                size: 0,
                modified: Timestamp::UNIX_EPOCH,
            };
            Listing {
                files: vec![file],
                stderr: None,
                pins: Vec::new(),
                left_out: Vec::new(),
            }
        };
        self.patterns.iter().map(listing).collect()
    }
}

/// How many leading folders are left out below the destination. Of a path outside the base,
/// the part from its first wildcard is kept, or else its last name.
fn parts_to_drop(pattern: &RemotePath, expanded_pattern: &str) -> usize {
    let parts = parts(expanded_pattern);
    let last_climb = parts.iter().rposition(|part| *part == "..");
    if pattern.is_relative() && last_climb.is_none() {
        return 0;
    }
    let first_wildcard = parts.iter().position(|part| part.contains(['*', '?', '[']));
    let first_kept = first_wildcard.unwrap_or(parts.len().saturating_sub(1));
    first_kept.max(last_climb.map_or(0, |position| position + 1))
}

fn parts(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect()
}

pub(super) fn enter_base(script: &mut Script, base: &Base) {
    let folder = base.word(Style::Script);
    script.line(format!(
        "section enter cd -- {folder} && cd -- {folder} || finish"
    ));
    script.by_hand(format!("cd {}", base.word(Style::ByHand)));
}

pub(super) fn parse_files(rows: &str, base: &str, dropped: usize) -> Result<Vec<RemoteFile>> {
    let mut files = Vec::new();
    for row in rows.split(separator()).filter(|row| !row.trim().is_empty()) {
        let file = parse_file(row, base, dropped);
        files.push(file.ok_or_else(|| garbled(&format!("stat printed {row:.200}")))?);
    }
    Ok(files)
}

/// `SIZE SECONDS.NANOSECONDS PATH`
fn parse_file(row: &str, base: &str, dropped: usize) -> Option<RemoteFile> {
    let (size, rest) = row.trim_start().split_once(' ')?;
    let (time, path) = rest.split_once(' ')?;
    let (seconds, nanoseconds) = time.split_once('.')?;
    Some(RemoteFile {
        path: if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{base}/{}", path.trim_start_matches("./"))
        },
        name: parts(path).get(dropped..)?.join("/").replace('\0', "%"),
        size: digits(size)?,
        modified: Timestamp::new(seconds.parse().ok()?, digits(nanoseconds.get(..9)?)?).ok()?,
    })
}

/// Streams one section, which is a tar archive of `files` under their whole paths. Its input is
/// those paths, each with a zero byte after it.
pub fn read_files<'a>(files: impl Iterator<Item = &'a RemoteFile>) -> Script {
    let mut script = Script::new(Needs::Shell, &[]).with_input();
    // macOS's tar would add a file of attributes for each.
    script.line("export COPYFILE_DISABLE=1 TAR_OPTIONS= LC_ALL=C");
    script.line("long_section $((timeout * 4)) files tar -chPf - --null -T -");
    script.by_hand(format!(
        "tar -chf - {}",
        words(files.map(|file| &file.path))
    ));
    script
}
