//! Finds the project's clone on each cluster, or offers to make one.

use itertools::Itertools;

use crate::cli::flags::Answers;
use crate::interrupt;
use crate::model::error::{Error, Result, successes};
use crate::model::names::Host;
use crate::model::plan::facts::Origin;
use crate::model::project::target::Target;
use crate::model::remote_path::RemotePath;
use crate::remote::cloning::{FindClone, FoundClone, Upstream};
use crate::send::Uploader;
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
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
    pub origin: &'a Origin,
    pub records: &'a Records<'a>,
}

impl CloneMaker<'_> {
    /// A host that fails adds to `errors`.
    pub fn find_or_make(&self, hosts: &[Host], errors: &mut Vec<Error>) -> Result<Vec<CloneAt>> {
        let places: Vec<_> = hosts.iter().map(|host| self.places(host)).try_collect()?;
        let Self {
            workspace,
            upstream,
            ..
        } = *self;
        let file = &self.records.file;
        let searches = fan_out(hosts.iter().zip(&places), |(host, candidates)| {
            let _progress = workspace.sink.progress(host, "looking for a clone");
            workspace.runner.run(
                host,
                &FindClone {
                    upstream,
                    candidates,
                    project: (!file.targets.contains_key(host)).then_some(&file.name),
                },
            )
        });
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
        clones.extend(self.make_all(wanted, errors));
        Ok(clones)
    }

    /// The configured path, or else that of `ct.toml` and the usual ones.
    fn places(&self, host: &Host) -> Result<Vec<RemotePath>> {
        if let Ok(path) = self.records.file.clone_on(host) {
            return Ok(vec![path.clone()]);
        }
        let name = &self.records.file.name;
        let folders = ["~", "~/work", "/scratch/$USER"];
        let of_project = self.records.file.shared.path_on(host).cloned();
        let usual = folders
            .iter()
            .map(|folder| format!("{folder}/{name}").parse());
        of_project.map(Ok).into_iter().chain(usual).collect()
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

    fn make_all(&self, wanted: Vec<CloneAt>, errors: &mut Vec<Error>) -> Vec<CloneAt> {
        let targets: Vec<_> = wanted.iter().map(|clone| self.target_for(clone)).collect();
        let mut uploaders = Vec::new();
        for (clone, target) in wanted.iter().zip(&targets) {
            uploaders.push(Uploader::new(
                &self.workspace.runner,
                self.records,
                &clone.host,
                target,
                self.origin,
            ));
        }
        let Self {
            ui,
            workspace,
            answers,
            upstream,
            ..
        } = *self;
        let made = fan_out(uploaders, |uploader| {
            let clone = CloneAt {
                host: uploader.host.clone(),
                path: uploader.target.path.clone(),
            };
            if !answers.dry_run {
                let _progress = ui.progress(&clone.host, "cloning");
                ui.warn_of_all(&uploader.make_clone(upstream)?);
            }
            if workspace.is_read_only() {
                ui.note(&format!("{}: would clone to {}", clone.host, clone.path));
            } else {
                ui.done(&format!("{}: cloned to {}", clone.host, clone.path));
            }
            Ok(clone)
        });
        successes(made, errors)
    }

    /// A target keeps its other settings.
    pub fn target_for(&self, clone: &CloneAt) -> Target {
        match self.records.file.targets.get(&clone.host) {
            Some(old) => Target {
                path: clone.path.clone(),
                ..old.clone()
            },
            None => Target::at(clone.path.clone()),
        }
    }

    fn with_consequence(&self, mut error: Error, host: &Host) -> Error {
        error.message += if self.records.file.targets.contains_key(host) {
            "\n(kept as a target)"
        } else {
            "\n(no target until you run `ct init .` again)"
        };
        error
    }
}
