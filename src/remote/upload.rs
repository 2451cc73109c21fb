//! `ct put`: what is at the destination, and the script that takes the files.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Operation;
use super::files::{Base, RemoteFile, STAT_LIBRARY, enter_base, parse_files};
use super::shell::{self, Style};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// Its input is as `destination.sh` says, with paths that start at `./`.
pub struct InspectDestination<'a> {
    pub base: &'a Base,
    pub folder: &'a RemotePath,
}

#[derive(Default)]
pub struct RemoteDestination {
    /// The nearest folder at or above the destination that exists, with no links in it.
    pub anchor: String,
    /// From there to the destination: empty, or with a slash at its end.
    pub missing: String,
    /// Where each folder that exists really is, by its path from the destination.
    pub folders: HashMap<String, String>,
    /// Real paths.
    pub tracked: HashSet<String>,
    pub present: Vec<RemoteFile>,
}

impl Operation for InspectDestination<'_> {
    type Answer = RemoteDestination;

    fn script(&self) -> Script {
        let mut script = Script::new(
            Needs::Login,
            &[STAT_LIBRARY, include_str!("destination.sh")],
        )
        .with_input()
        .keeping_session();
        enter_base(&mut script, self.base);
        script.line(format!(
            "enter_nearest {}",
            shell::exact(self.folder, Style::Script)
        ));
        script.line("inspect");
        script.by_hand(format!(
            "git ls-files {}",
            shell::exact(self.folder, Style::ByHand)
        ));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<RemoteDestination> {
        if let Some(failed) = reply.sections.iter().find(|section| !section.succeeded()) {
            let error = Error::new(
                ErrorKind::NoFile,
                format!("cannot look into {}", self.folder),
            );
            return Err(error.quoting(&failed.stderr));
        }
        let mut found = RemoteDestination {
            anchor: reply
                .section("anchor")?
                .output
                .trim_end_matches('/')
                .to_owned(),
            missing: reply.section("missing")?.output.clone(),
            ..RemoteDestination::default()
        };
        for section in reply.all("tracked") {
            let (top, paths) = section.output.split_once('\0').unwrap_or_default();
            found.tracked.extend(
                paths
                    .split_terminator('\0')
                    .map(|path| format!("{top}/{path}")),
            );
        }
        for (asked, real) in reply.section("folders")?.output.split('\0').tuples() {
            found
                .folders
                .insert(asked.to_owned(), real.trim_end_matches('/').to_owned());
        }
        found.present = parse_files(&reply.section("present")?.output, &found.anchor, 0)?;
        Ok(found)
    }

    fn assumed_answer(&self) -> RemoteDestination {
        RemoteDestination {
            anchor: self.folder.to_string(),
            ..RemoteDestination::default()
        }
    }
}

/// Its input is as `upload.sh` says.
pub struct Upload<'a> {
    /// For the dry run.
    pub folder: &'a str,
}

impl Operation for Upload<'_> {
    type Answer = ();

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Bash, &[include_str!("upload.sh")]).with_input();
        script.line("long_section 60000 upload upload");
        script.by_hand(format!("tar -xpf - -C {}", Word::text(self.folder)));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<()> {
        let section = reply.section("upload")?;
        if section.succeeded() {
            return Ok(());
        }
        let words = section.stderr.lines().take(5).join("\n");
        let is_full = ["No space left", "quota exceeded", "Wrote only"]
            .iter()
            .any(|phrase| words.contains(phrase));
        let kind = if is_full {
            ErrorKind::Disk
        } else {
            ErrorKind::NoFile
        };
        Err(Error::new(kind, "cannot write the files")
            .quoting(&words)
            .hint(format!(
                "check the space and the permissions there: `ct sh {host}`"
            )))
    }

    fn assumed_answer(&self) {}
}
