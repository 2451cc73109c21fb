//! Runs the git program.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tempfile::TempDir;

use super::Location;
use crate::child::{Next, Piped};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::RemoteName;

/// Long enough for the hooks and the push of a large commit.
const DEADLINE: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    objects_aside: Arc<OnceLock<ObjectsAside>>,
    /// Of the first remote that was asked about.
    pub(super) url: Arc<OnceLock<(RemoteName, String)>>,
}

/// Takes the objects that a dry run makes, and goes with it.
struct ObjectsAside {
    folder: TempDir,
    real_folder: PathBuf,
}

/// One run of git, which can still be given options.
pub(super) struct Call {
    command: Command,
    input: Vec<u8>,
    deadline: Duration,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            objects_aside: Arc::default(),
            url: Arc::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn call(&self) -> Call {
        let mut command = Command::new("git");
        command.current_dir(&self.folder);
        command.env("GIT_OPTIONAL_LOCKS", "0");
        // Set when a git hook runs ct, and relative to another folder.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        if let Some(aside) = self.objects_aside.get() {
            command.env("GIT_OBJECT_DIRECTORY", aside.folder.path());
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &aside.real_folder);
        }
        Call {
            command,
            input: Vec::new(),
            deadline: DEADLINE,
        }
    }

    /// Returns the folder that new objects go to from now on.
    pub(super) fn set_new_objects_aside(&self) -> Result<&Path> {
        let aside = ObjectsAside {
            real_folder: self.ask_for_git_path("objects")?,
            folder: tempfile::tempdir().map_err(anyhow::Error::from)?,
        };
        Ok(self.objects_aside.get_or_init(|| aside).folder.path())
    }

    pub(super) fn sets_new_objects_aside(&self) -> bool {
        self.objects_aside.get().is_some()
    }

    pub(super) fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.call().run(args)
    }

    pub(super) fn text(&self, args: &[&str]) -> Result<String> {
        self.call().text(args)
    }

    pub(super) fn locate(&self) -> Result<Location> {
        Ok(Location {
            top: self.ask_for_path("--show-toplevel")?,
            common_dir: self.ask_for_path("--git-common-dir")?,
        })
    }

    /// Where git keeps its file `name`.
    pub(super) fn ask_for_git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self
            .folder
            .join(self.text(&["rev-parse", "--git-path", name])?))
    }

    fn ask_for_path(&self, question: &str) -> Result<PathBuf> {
        let answer = self.bytes(&["rev-parse", question]).map_err(|error| {
            let summary = format!("{} is not in a git work tree; ", self.folder.display());
            error
                .prefixed(&summary)
                .hint("go to your project's folder, or start one with `git init`")
        })?;
        let path = answer.strip_suffix(b"\n").unwrap_or(&answer);
        Ok(self.folder.join(OsStr::from_bytes(path)))
    }
}

impl Call {
    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Returns git's stdout. The first of `args` is the subcommand.
    pub fn run(mut self, args: &[&str]) -> Result<Vec<u8>> {
        let name = args.first().copied().unwrap_or_default();
        let mut git = Piped::spawn(self.command.args(args)).map_err(cannot_run)?;
        git.feed(self.input);
        let finished = git.finish(self.deadline).map_err(cannot_run)?;
        interrupt::check()?;
        let Some(finished) = finished else {
            let error = Error::new(
                ErrorKind::Timeout,
                format!("git {name} did not end in time"),
            );
            return Err(error.hint(format!("run `git {name}` yourself, then try again")));
        };
        if !finished.status.success() {
            let words = String::from_utf8_lossy(&finished.stdout).into_owned() + &git.stderr();
            return Err(Error::new(ErrorKind::Git, format!("git {name} failed")).quoting(&words));
        }
        Ok(finished.stdout)
    }

    /// Like [`Self::run`], for an output of any size. It has no deadline, since `to` sets the pace.
    pub fn stream(mut self, args: &[&str], to: &mut dyn Write) -> Result<()> {
        let mut git = Piped::spawn(self.command.args(args)).map_err(cannot_run)?;
        git.feed(self.input);
        loop {
            interrupt::check()?;
            match git.next().map_err(cannot_run)? {
                Next::Data(data) => to.write_all(data).map_err(anyhow::Error::from)?,
                Next::Ended(status) if status.success() => return Ok(()),
                Next::Ended(_) => {
                    return Err(
                        Error::new(ErrorKind::Git, format!("git {} failed", args[0]))
                            .quoting(&git.stderr()),
                    );
                }
                Next::Quiet => {}
            }
        }
    }

    pub fn text(self, args: &[&str]) -> Result<String> {
        let output = self.run(args)?;
        Ok(String::from_utf8_lossy(&output)
            .trim_end_matches('\n')
            .to_owned())
    }
}

fn cannot_run(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Local, format!("cannot run git: {error}")).hint("install git")
}
