//! `ct get`: lists files and reads them inside frames, where a greeting cannot spoil them.

use jiff::Timestamp;

use super::shell;
use crate::model::error::{Error, ErrorKind};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job_id::number;
use crate::ssh::frame::{Reply, separator};
use crate::ssh::script::{Needs, Script, Word};

/// Where relative paths start.
pub enum Base<'a> {
    Configured(&'a RemotePath),
    /// A folder as Slurm reported it.
    Exact(&'a str),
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

pub struct Listing {
    pub files: Vec<RemoteFile>,
    /// find's words about what it could not read.
    pub complaint: Option<String>,
}

/// Whether the pattern's own folders are kept below the destination, or only what it names last.
fn keeps_folders(pattern: &RemotePath) -> bool {
    pattern.is_relative() && !pattern.to_string().split('/').any(|part| part == "..")
}

pub fn list_script(base: &Base, pattern: &RemotePath) -> Script {
    let mut script = Script::new(Needs::Login, &[include_str!("files.sh")]);
    let base = match base {
        Base::Configured(path) => shell::folder(path),
        Base::Exact(path) => Word::text(path),
    };
    script
        .line(format_args!(
            "section enter cd -- {base} && cd -- {base} || finish"
        ))
        .line("tell base \"$PWD\"");
    // A name with brackets is more often meant as it is than as a glob.
    let (exact, glob) = (
        shell::expanded(pattern, |text| Word::text(text)),
        shell::expanded(pattern, Word::glob),
    );
    script.line(format_args!(
        "exact={exact}; if [ -e \"$exact\" ]; then set -- \"$exact\"; else set -- {glob}; fi"
    ));
    script
        .line("tell pattern \"$exact\"")
        .line("long_section $((timeout * 20)) list list \"$@\"");
    script
}

pub fn parse_listing(reply: &Reply, pattern: &RemotePath) -> Result<Listing, Error> {
    let entered = reply.section("enter")?;
    if !entered.succeeded() {
        return Err(
            Error::new(ErrorKind::NoFile, "cannot enter the folder").quoting(&entered.complaint)
        );
    }
    let (base, list) = (&reply.section("base")?.output, reply.section("list")?);
    let parts = |path: &str| -> Vec<String> {
        path.split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .map(str::to_owned)
            .collect()
    };
    // Of a path outside the base, keep the part from its first wildcard, or else its last name.
    let asked = parts(&reply.section("pattern")?.output);
    let first_kept = asked
        .iter()
        .position(|part| part.contains(['*', '?', '[']))
        .unwrap_or(asked.len().saturating_sub(1));
    let after_dots = asked
        .iter()
        .rposition(|part| part == "..")
        .map_or(0, |position| position + 1);
    let dropped = if keeps_folders(pattern) {
        0
    } else {
        first_kept.max(after_dots)
    };
    let file = |row: &str| {
        let mut fields = row.trim_start().splitn(3, ' ');
        let (size, (seconds, fraction), path) = (
            fields.next()?,
            fields.next()?.split_once('.')?,
            fields.next()?,
        );
        Some(RemoteFile {
            path: if path.starts_with('/') {
                path.to_owned()
            } else {
                format!("{base}/{path}")
            },
            name: parts(path).get(dropped..)?.join("/"),
            size: number(size)?,
            modified: Timestamp::new(seconds.parse().ok()?, number(fraction)?).ok()?,
        })
    };
    let rows = list
        .output
        .split(separator())
        .filter(|row| !row.trim().is_empty());
    let unreadable = |row: &str| crate::ssh::frame::garbled(&format!("stat printed {row:.200}"));
    Ok(Listing {
        files: rows
            .map(|row| file(row).ok_or_else(|| unreadable(row)))
            .collect::<Result<_, _>>()?,
        complaint: (!list.succeeded()).then(|| list.complaint.clone()),
    })
}

/// One section for each of as many of `files` as fit; returns how many.
pub fn read_script<'a>(files: impl Iterator<Item = &'a RemoteFile>) -> (Script, usize) {
    let (mut script, mut count) = (Script::new(Needs::Shell, &[]), 0);
    for line in files.map(|file| format!("section file cat -- {}", Word::text(&file.path))) {
        if count > 0 && !script.has_room_for(line.len()) {
            break;
        }
        script.line(line);
        count += 1;
    }
    (script, count)
}
