//! The git program, and objects through it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::{Objects, TreeFile};
use crate::child::Piped;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::ObjectId;

/// Long enough for the hooks and the push of a large commit.
const DEADLINE: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(&self.folder)
            .env("GIT_OPTIONAL_LOCKS", "0");
        // Set when a git hook runs ct, and relative to another folder.
        command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE");
        command
    }

    /// Runs `command` with `args`, and returns its stdout.
    pub(super) fn finish(
        command: &mut Command,
        args: &[&str],
        input: &str,
    ) -> Result<Vec<u8>, Error> {
        Self::finish_within(DEADLINE, command, args, input)
    }

    pub(super) fn finish_within(
        deadline: Duration,
        command: &mut Command,
        args: &[&str],
        input: &str,
    ) -> Result<Vec<u8>, Error> {
        let name = args
            .iter()
            .find(|arg| !arg.starts_with('-') && !arg.contains('='))
            .unwrap_or(&"");
        let cannot_run = |error| {
            Error::new(ErrorKind::Local, format!("cannot run git: {error}")).hint("install git")
        };
        let mut git = Piped::spawn(command.args(args)).map_err(cannot_run)?;
        git.feed(input.into());
        let ended = git.finish(deadline).map_err(cannot_run)?;
        interrupt::check()?;
        match ended {
            Some((status, output)) if status.success() => Ok(output),
            Some((_, output)) => {
                let words = String::from_utf8_lossy(&output).into_owned() + &git.errors();
                Err(Error::new(ErrorKind::Git, format!("git {name} failed")).quoting(&words))
            }
            None => Err(Error::new(
                ErrorKind::Timeout,
                format!("git {name} did not end in time"),
            )
            .hint(format!("run `git {name}` yourself, then try again"))),
        }
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>, Error> {
        Self::finish(&mut self.command(), args, "")
    }

    pub fn text(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// The top folder and the common git directory.
    pub(super) fn locate(&self) -> Result<(PathBuf, PathBuf), Error> {
        let path = |question| {
            let answer = self.bytes(&["rev-parse", question]).map_err(|error| {
                let summary = format!("{} is not in a git work tree", self.folder.display());
                Error {
                    message: format!("{summary}; {}", error.message),
                    ..error
                }
                .hint("go to your project's folder, or start one with `git init`")
            })?;
            Ok::<_, Error>(self.folder.join(OsStr::from_bytes(
                answer.strip_suffix(b"\n").unwrap_or(&answer),
            )))
        };
        Ok((path("--show-toplevel")?, path("--git-common-dir")?))
    }

    /// A partial clone would otherwise fetch each missing blob over a connection of its own.
    fn prefetch(&self, commit: &ObjectId, path: &str) {
        let listed = self.text(&[
            "rev-list",
            "--objects",
            "--missing=print",
            &format!("{commit}:{path}"),
        ]);
        let lines = listed.iter().flat_map(|text| text.split_inclusive('\n'));
        let missing: String = lines.filter_map(|line| line.strip_prefix('?')).collect();
        if !missing.is_empty() {
            let fetch = [
                "-c",
                "fetch.negotiationAlgorithm=noop",
                "fetch",
                "-q",
                "--no-tags",
                "--filter=blob:none",
            ];
            let _ = Self::finish(self.command().args(fetch), &["--stdin", "origin"], &missing);
        }
    }
}

impl Objects for Git {
    fn commit(&self, revision: &str) -> Option<(ObjectId, String)> {
        let line = self
            .text(&[
                "log",
                "-1",
                "--no-show-signature",
                "--format=%H %s",
                revision,
                "--",
            ])
            .ok()?;
        let (id, subject) = line.split_once(' ')?;
        Some((id.parse().ok()?, subject.to_owned()))
    }

    fn head_ref(&self) -> Option<String> {
        self.text(&["symbolic-ref", "-q", "HEAD"]).ok()
    }

    fn files(&self, commit: &ObjectId, path: &str) -> Result<Vec<TreeFile>> {
        let listing = self.bytes(&[
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            commit.as_str(),
            "--",
            path,
        ])?;
        let file = |entry: &[u8]| {
            let (facts, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
            let [mode, "blob", blob] =
                str::from_utf8(facts).ok()?.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(TreeFile {
                path: path[1..].to_vec(),
                blob: blob.parse().ok()?,
                is_link: mode == "120000",
            })
        };
        let files: Vec<_> = listing.split(|&byte| byte == 0).filter_map(file).collect();
        if files.len() > 1 {
            self.prefetch(commit, path);
        }
        Ok(files)
    }

    fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        each: &mut dyn FnMut(&ObjectId, &[u8]),
    ) -> Result<()> {
        let wanted: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
        let output = Self::finish(&mut self.command(), &["cat-file", "--batch"], &wanted)?;
        let mut rest = &output[..];
        for blob in blobs {
            let Some(end) = rest.iter().position(|&byte| byte == b'\n') else {
                break;
            };
            // `ID TYPE SIZE`, or `ID missing`.
            let size = String::from_utf8_lossy(&rest[..end])
                .split(' ')
                .nth(2)
                .and_then(|size| size.parse().ok());
            rest = &rest[end + 1..];
            if let Some((content, after)) = size.and_then(|size| rest.split_at_checked(size)) {
                each(blob, content);
                rest = after.get(1..).unwrap_or_default();
            }
        }
        Ok(())
    }
}
