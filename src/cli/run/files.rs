//! From file names as typed, or as ticked, to files on origin.

use itertools::Itertools;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ambiguous_name};
use crate::model::plan::facts::Facts;
use crate::model::plan::ledger::SbatchFile;
use crate::model::words::some_of;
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
    pub fn all(&self) -> Vec<SbatchFile> {
        self.facts
            .files
            .iter()
            .filter(|file| self.hosts.contains(&file.key.host))
            .cloned()
            .collect()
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
            files.extend(found.into_iter().cloned());
        }
        Ok(files)
    }

    pub fn named_once(&self, names: &[String]) -> Result<Vec<SbatchFile>> {
        let files = self.named(names)?.into_iter();
        Ok(files.unique_by(|file| file.key.clone()).collect())
    }

    /// For one host, which must have some.
    pub fn all_or_error(&self) -> Result<Vec<SbatchFile>> {
        let files = self.all();
        if files.is_empty() {
            let message = format!(
                "{} has no sbatch files in slurm/{}/",
                self.facts.origin, self.hosts[0]
            );
            return Err(Error::new(ErrorKind::NoFile, message).hint("add one, then `ct push`"));
        }
        Ok(files)
    }

    /// Returns `None` if the user ticks nothing.
    pub fn ticked(&self, ui: &Ui, workspace: &Workspace) -> Result<Option<Vec<SbatchFile>>> {
        let host = &self.hosts[0];
        // A host that did not answer gets its error, and no checklist.
        if !self.facts.surveys.contains_key(host) {
            return Ok(Some(Vec::new()));
        }
        let files = self.all_or_error()?;
        if workspace.is_echo() && !ui.can_ask() {
            return Ok(Some(files));
        }
        let ticked = ui.checklist(&Checklist {
            question: &format!("Which files on {host}?"),
            items: files.into_iter().map(|file| self.item(file)).collect(),
            without_terminal: &format!("name the files; `ct run {host} -n` lists them"),
        })?;
        Ok(ticked.filter(|files| !files.is_empty()))
    }

    fn item(&self, file: SbatchFile) -> Item<SbatchFile> {
        let label = format!(
            "{}  {}",
            file.key.path,
            or_empty(self.facts.standing(&file))
        );
        Item {
            value: file,
            label,
            is_ticked: false,
        }
    }

    /// A file directly in the cluster's folder wins over deeper ones.
    fn find_on(&self, host: &Host, typed: &str) -> Result<Option<&SbatchFile>> {
        let name = self.records.project.repo.path_from_top(typed);
        let on_host = self
            .facts
            .files
            .iter()
            .filter(|file| file.key.host == *host);
        let matches: Vec<_> = on_host
            .filter(|file| file.key.path.answers_to(&name))
            .collect();
        let direct_path = format!("slurm/{host}/{name}");
        if let Some(direct) = matches
            .iter()
            .find(|file| file.key.path.answers_to(&direct_path))
        {
            return Ok(Some(direct));
        }
        if matches.len() > 1 {
            return Err(ambiguous_name(
                &name,
                matches.iter().map(|file| &file.key.path),
            ));
        }
        Ok(matches.first().copied())
    }

    /// The name may also be a slip for a host's.
    fn not_found(&self, name: &str) -> Error {
        let folders = some_of(self.hosts.iter().map(|host| format!("slurm/{host}/")));
        let message = format!(
            "{} has no sbatch file {name} in {folders}",
            self.facts.origin
        );
        let files = self.all();
        let stems = files.iter().map(|file| stem(file.key.path.as_str()));
        let hosts = self.records.file.targets.keys().map(Host::as_str);
        Error::new(ErrorKind::NoFile, message)
            .hint("ct sends pushed files that end in .sbatch; arguments for a script go after --")
            .suggesting(stem(name), stems.chain(hosts))
    }
}

fn stem(path: &str) -> &str {
    path.rsplit('/')
        .next()
        .unwrap_or(path)
        .trim_end_matches(".sbatch")
}
