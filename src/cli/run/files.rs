//! From file names as typed, or as selected, to files on origin.

use std::path::Path;

use itertools::Itertools;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{FileKey, Host, RepoPath};
use crate::model::plan::facts::Facts;
use crate::model::project::ledger::SbatchFile;
use crate::model::project::patterns::USUAL_EXTENSIONS;
use crate::model::words::{pasteable, some_of};
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::checklist::{Checklist, Item};
use crate::view::text::or_empty;
use crate::workspace::Workspace;

pub struct FileFinder<'a> {
    pub records: &'a Records<'a>,
    pub facts: &'a Facts<'a>,
    /// Whose folders are looked in.
    pub hosts: &'a [Host],
}

impl FileFinder<'_> {
    /// What `scripts` offers in each host's folder. A host with none has the other scripts that a name would find.
    pub fn all(&self) -> Result<Vec<SbatchFile>> {
        let mut files = Vec::new();
        for host in self.hosts {
            let own = self
                .facts
                .files
                .iter()
                .filter(|file| file.key.host == *host)
                .cloned()
                .collect_vec();
            if own.is_empty() {
                for path in self.nameable(host)? {
                    files.extend(self.records.project.repo.file_at_key(
                        &self.facts.origin.commit,
                        FileKey {
                            host: host.clone(),
                            path,
                        },
                    )?);
                }
            }
            files.extend(own);
        }
        Ok(files)
    }

    /// The new and changed files.
    pub fn offered(&self) -> Vec<SbatchFile> {
        self.facts
            .offered(self.hosts)
            .into_iter()
            .cloned()
            .collect()
    }

    /// `None` unless the host has a file for each name.
    pub fn all_on(&self, host: &Host, names: &[String]) -> Option<Vec<SbatchFile>> {
        let files = names.iter().map(|name| self.find_on(host, name).ok()?);
        files.collect()
    }

    fn nameable(&self, host: &Host) -> Result<Vec<RepoPath>> {
        let mut paths = self
            .records
            .project
            .repo
            .job_scripts(&self.facts.origin.commit)?;
        paths.retain(|path| path.cluster_folder().is_none_or(|folder| folder == *host));
        Ok(paths)
    }

    /// Each name must stand for a file on at least one of the hosts.
    pub fn named(&self, names: &[String]) -> Result<Vec<SbatchFile>> {
        let mut files = Vec::new();
        for name in names {
            let mut found = Vec::new();
            for host in self.hosts {
                found.extend(self.find_on(host, name)?);
            }
            if found.is_empty() {
                return Err(self.not_found(name));
            }
            files.extend(found);
        }
        Ok(files)
    }

    pub fn named_once(&self, names: &[String]) -> Result<Vec<SbatchFile>> {
        let files = self.named(names)?.into_iter();
        Ok(files.unique_by(|file| file.key.clone()).collect())
    }

    /// For one host, which must have some.
    pub fn all_or_error(&self) -> Result<Vec<SbatchFile>> {
        let files = self.all()?;
        if files.is_empty() {
            let message = format!(
                "{} has no sbatch files in slurm/{}/",
                self.facts.origin, self.hosts[0]
            );
            return Err(Error::new(ErrorKind::NoFile, message)
                .hint("add one and `ct push`, or name any committed script by its path"));
        }
        Ok(files)
    }

    /// Returns `None` if the user selects nothing.
    pub fn selected(&self, ui: &Ui, workspace: &Workspace) -> Result<Option<Vec<SbatchFile>>> {
        let host = &self.hosts[0];
        // A host that did not answer gets its error, and no checklist.
        if !self.facts.surveys.contains_key(host) {
            return Ok(Some(Vec::new()));
        }
        let files = self.all_or_error()?;
        if workspace.is_echo() && !ui.can_ask() {
            return Ok(Some(files));
        }
        let selected = ui.checklist(&Checklist {
            question: &format!("Which files on {host}?"),
            items: files.into_iter().map(|file| self.item(file)).collect(),
            without_terminal: &format!("name the FILES; `ct run {host} -n` lists them"),
        })?;
        Ok(selected.filter(|files| !files.is_empty()))
    }

    fn item(&self, file: SbatchFile) -> Item<SbatchFile> {
        let label = format!(
            "{}  {}",
            file.key.path,
            or_empty(self.facts.file_status(&file))
        );
        Item {
            value: file,
            label,
            is_selected: false,
        }
    }

    /// Where several hosts are asked, a file in one's folder is not for the others.
    fn find_on(&self, host: &Host, typed: &str) -> Result<Option<SbatchFile>> {
        let name = self.records.project.repo.path_from_top(typed);
        // A shell's glob may name thousands, and this saves reading their folder for each.
        let mut listed = self.facts.files.iter();
        if let Some(file) =
            listed.find(|file| file.key.path.as_str() == name && file.key.host == *host)
        {
            return Ok(Some(file.clone()));
        }
        let found = self
            .facts
            .commits
            .script_named(&self.facts.origin.commit, host, &name)?;
        let is_another_s = |file: &SbatchFile| {
            file.key
                .path
                .cluster_folder()
                .is_some_and(|folder| folder != *host && self.hosts.contains(&folder))
        };
        Ok(found.filter(|file| !is_another_s(file)))
    }

    fn is_in_work_tree(&self, name: &str) -> bool {
        let mut files = self
            .records
            .project
            .repo
            .git
            .work_tree_files("slurm")
            .into_iter();
        files.any(|path| {
            let is_for_host = path
                .cluster_folder()
                .is_none_or(|folder| self.hosts.contains(&folder));
            is_for_host && path.answers_to(name)
        })
    }

    /// The name may also be a slip for a host's.
    fn not_found(&self, name: &str) -> Error {
        let folders = some_of(self.hosts.iter().map(|host| format!("slurm/{host}/")));
        let mut message = format!("{} has no script {name}", self.facts.origin);
        if !name.starts_with("slurm/") {
            message += &format!(" in {folders} or slurm/");
        }
        let paths: Vec<_> = self
            .hosts
            .iter()
            .flat_map(|host| self.nameable(host).unwrap_or_default())
            .collect();
        if self.records.file.target(name).is_ok() {
            let hint = format!(
                "for several clusters, write `ct run all -t {},{name}`",
                self.hosts[0]
            );
            return Error::new(ErrorKind::NoFile, message).hint(hint);
        }
        let stems = paths.iter().map(|path| stem(path.as_str()));
        let hosts = self.records.file.targets.keys().map(Host::as_str);
        let error = Error::new(ErrorKind::NoFile, message);
        let elsewhere = self
            .records
            .project
            .repo
            .git
            .files_of(&self.facts.origin.commit)
            .into_iter()
            .find(|path| path.answers_to(name) && USUAL_EXTENSIONS.contains(&path.extension()));
        if let Some(path) = elsewhere {
            return error.hint(format!("did you mean {}?", pasteable(path)));
        }
        if Path::new(name).is_file() || self.is_in_work_tree(name) {
            return error.hint("it is here and not pushed: use `ct push` or --wip");
        }
        error
            .hint("ct sends pushed files; arguments for a script go after --")
            .suggesting(stem(name), stems.chain(hosts))
    }
}

fn stem(path: &str) -> &str {
    Path::new(path)
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or(path)
}
