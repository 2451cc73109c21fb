//! Finds the project's clone on each cluster, or offers to make one.

use crate::cli::flags::Answers;
use crate::interrupt;
use crate::model::error::{Error, Result, successes};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::remote::setup::{FindClone, FoundClone, MakeClone, Upstream};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::project_file::ProjectFile;
use crate::view::Ui;
use crate::view::prompt::Enter;
use crate::workspace::Workspace;

pub struct CloneAt {
    pub host: Host,
    pub path: RemotePath,
}

pub struct CloneMaker<'a> {
    pub ui: &'a Ui,
    pub workspace: &'a Workspace,
    pub answers: &'a Answers,
    pub upstream: &'a Upstream,
    pub settings: &'a ProjectFile,
}

impl CloneMaker<'_> {
    /// A host that fails adds to `errors`.
    pub fn find_or_make(&self, hosts: &[Host], errors: &mut Vec<Error>) -> Result<Vec<CloneAt>> {
        let searches = fan_out(hosts, |host| self.find(host));
        interrupt::check()?;
        let mut clones = Vec::new();
        let mut wanted = Vec::new();
        for (host, search) in hosts.iter().zip(searches) {
            match search {
                Ok(Some(FoundClone { path, flaw })) => {
                    errors.extend(flaw);
                    self.ui.done(&format!("{host}: found the clone {path}"));
                    clones.push(CloneAt {
                        host: host.clone(),
                        path,
                    });
                }
                Ok(None) => wanted.extend(self.ask_where(host)?),
                Err(error) => errors.push(self.with_consequence(error, host)),
            }
            self.ui.errors_before_question(errors);
        }
        let made = fan_out(wanted, |clone| self.make(clone));
        clones.extend(successes(made, errors));
        Ok(clones)
    }

    /// The configured path, or else the usual ones.
    fn places(&self, host: &Host) -> Result<Vec<RemotePath>> {
        if let Ok(path) = self.settings.clone_on(host) {
            return Ok(vec![path.clone()]);
        }
        let name = &self.settings.name;
        let folders = ["~", "~/work", "/scratch/$USER"];
        folders
            .iter()
            .map(|folder| format!("{folder}/{name}").parse())
            .collect()
    }

    fn find(&self, host: &Host) -> Result<Option<FoundClone>> {
        let _progress = self.ui.progress(host, "looking for a clone");
        let candidates = &self.places(host)?;
        self.workspace.runner.run(
            host,
            &FindClone {
                upstream: self.upstream,
                candidates,
            },
        )
    }

    /// `None` if the user wants no clone there.
    fn ask_where(&self, host: &Host) -> Result<Option<CloneAt>> {
        let mut path = self.places(host)?.remove(0);
        if !self.answers.are_given(self.workspace) {
            let typed = self.ui.input(
                &format!("{host} has no clone. Path for one"),
                &path.to_string(),
            )?;
            path = typed.trim().parse()?;
        }
        if !self.answers.confirm(
            self.ui,
            self.workspace,
            &format!("Clone to {host}:{path}?"),
            Enter::Yes,
        )? {
            return Ok(None);
        }
        Ok(Some(CloneAt {
            host: host.clone(),
            path,
        }))
    }

    fn make(&self, clone: CloneAt) -> Result<CloneAt> {
        let CloneAt { host, path } = &clone;
        if !self.answers.dry_run {
            let _progress = self.ui.progress(host, "cloning");
            self.workspace.runner.run(
                host,
                &MakeClone {
                    upstream: self.upstream,
                    path,
                },
            )?;
        }
        if self.workspace.is_read_only() {
            self.ui.note(&format!("{host}: would clone to {path}"));
        } else {
            self.ui.done(&format!("{host}: cloned to {path}"));
        }
        Ok(clone)
    }

    fn with_consequence(&self, mut error: Error, host: &Host) -> Error {
        error.message += if self.settings.targets.contains_key(host) {
            "\n(kept as a target)"
        } else {
            "\n(no target until you run `ct init .` again)"
        };
        error
    }
}
