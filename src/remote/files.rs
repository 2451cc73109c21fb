//! `ct get`: lists files and reads them inside frames, where a greeting cannot spoil them.

use jiff::Timestamp;

use super::Operation;
use super::shell::{self, Style};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job_id::digits;
use crate::ssh::frame::{garbled, separator};
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// Where relative paths start.
pub enum Base {
    Configured(RemotePath),
    /// A folder as Slurm reported it.
    Exact(String),
}

#[derive(Debug, PartialEq)]
pub struct RemoteFile {
    /// Absolute.
    pub path: String,
    /// Where it goes below the destination. Not yet checked: it comes from the cluster.
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

pub struct ListFiles<'a> {
    pub base: &'a Base,
    pub pattern: &'a RemotePath,
}

pub struct Listing {
    pub files: Vec<RemoteFile>,
    /// find's words about what it could not read.
    pub complaint: Option<String>,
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
    type Answer = Listing;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[include_str!("files.sh")]);
        enter_base(&mut script, self.base);
        script.line("tell base \"$PWD\"");
        script.line(format!(
            "exact={}",
            shell::exact(self.pattern, Style::Script)
        ));
        script.line("tell pattern \"$exact\"");
        // A name with brackets is more often meant as it is than as a glob.
        let glob = shell::glob(self.pattern, Style::Script);
        script.line(format!(
            "if [ -e \"$exact\" ]; then set -- \"$exact\"; else set -- {glob}; fi"
        ));
        script.line("long_section $((timeout * 20)) list list \"$@\"");
        script.by_hand(format!(
            "find -L {} -type f",
            shell::glob(self.pattern, Style::ByHand)
        ));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Listing> {
        let entered = reply.section("enter")?;
        if !entered.succeeded() {
            return Err(Error::new(ErrorKind::NoFile, "cannot enter the folder")
                .quoting(&entered.complaint));
        }
        let base = &reply.section("base")?.output;
        let dropped = self.parts_to_drop(&reply.section("pattern")?.output);
        let list = reply.section("list")?;
        let files = parse_files(&list.output, base, dropped)?;
        let complaint = (!list.succeeded()).then(|| list.complaint.clone());
        Ok(Listing { files, complaint })
    }

    fn assumed_answer(&self) -> Listing {
        let file = RemoteFile {
            path: self.pattern.to_string(),
            name: self.pattern.to_string(),
            size: 0,
            modified: Timestamp::UNIX_EPOCH,
        };
        Listing {
            files: vec![file],
            complaint: None,
        }
    }
}

impl ListFiles<'_> {
    /// How many leading folders are left out below the destination. Of a path outside the base,
    /// the part from its first wildcard is kept, or else its last name.
    fn parts_to_drop(&self, expanded_pattern: &str) -> usize {
        let parts = parts(expanded_pattern);
        let last_climb = parts.iter().rposition(|part| *part == "..");
        if self.pattern.is_relative() && last_climb.is_none() {
            return 0;
        }
        let first_wildcard = parts.iter().position(|part| part.contains(['*', '?', '[']));
        let first_kept = first_wildcard.unwrap_or(parts.len().saturating_sub(1));
        first_kept.max(last_climb.map_or(0, |position| position + 1))
    }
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
        name: parts(path).get(dropped..)?.join("/"),
        size: digits(size)?,
        modified: Timestamp::new(seconds.parse().ok()?, digits(nanoseconds)?).ok()?,
    })
}

/// Streams one section, which is a tar archive of `files` under their whole paths.
pub fn read_files<'a>(files: impl Iterator<Item = &'a RemoteFile>) -> Script {
    let paths = words(files.map(|file| &file.path));
    let mut script = Script::new(Needs::Shell, &[]);
    // macOS's tar would add a file of attributes for each.
    script.line(r#"pack() { printf '%s\0' "$@" | COPYFILE_DISABLE=1 TAR_OPTIONS= LC_ALL=C tar -chPf - --null -T -; }"#);
    script.line(format!("long_section $((timeout * 4)) files pack {paths}"));
    script.by_hand(format!("tar -chf - {paths}"));
    script
}
