//! The hosts, jobs and files that an argument can be completed to.

use std::ffi::OsString;

use clap::Arg;
use itertools::Itertools;

use crate::model::words::texts;
use crate::ssh;
use crate::store::config::Config;
use crate::store::records::Records;
use crate::workspace::Workspace;

const RECENT_JOBS: usize = 20;

pub struct Values<'a> {
    pub workspace: &'a Workspace,
    pub config: &'a Config,
    /// `None` outside a project.
    pub records: Option<&'a Records<'a>>,
    /// The command line so far.
    pub words: &'a [OsString],
}

impl Values<'_> {
    pub fn is_typed(&self, word: &str) -> bool {
        self.words.iter().any(|typed| typed == word)
    }

    pub fn projects(&self) -> Vec<String> {
        texts(self.config.projects.keys())
    }

    /// By the name that the argument's help gives its value.
    pub fn for_argument(&self, command: &str, arg: &Arg) -> Option<Vec<String>> {
        let value_name = arg.get_value_names()?.first()?.as_str();
        let clusters = texts(&self.config.clusters);
        let hosts = texts(self.config.hosts());
        Some(match (command, value_name) {
            ("st", "CLUSTER") => [clusters, texts(["all"]), self.runs()].concat(),
            (_, "CLUSTER") => clusters,
            ("sh", "HOST") => [hosts, texts(["all"]), self.jobs()].concat(),
            (_, "HOST") => hosts,
            (_, "HOST:PATH") | ("put", "HOST:[DEST]") => {
                hosts.iter().map(|host| format!("{host}:")).collect()
            }
            (_, "ALIAS") => self.aliases()?,
            ("run", "TARGET") => [self.targets(), texts(["all", "any"])].concat(),
            (_, "TARGET") => [self.targets(), texts(["all"])].concat(),
            (_, "TARGETS") => self.targets(),
            ("kill", "REF") if self.is_typed("--all") => clusters,
            (_, "REF") => self.jobs(),
            ("put", "PATH") => [
                self.local_paths(),
                hosts.iter().map(|host| format!("{host}:")).collect(),
            ]
            .concat(),
            ("run", "FILE") => self.local_paths(),
            ("seen", "PATH") => self.ledger_paths()?,
            ("run", "FILES") => self.sbatch_files()?,
            _ => return None,
        })
    }

    fn aliases(&self) -> Option<Vec<String>> {
        let hosts = ssh::config::hosts(&self.workspace.ssh_config_file, &self.workspace.home);
        Some(texts(hosts.ok()?))
    }

    fn targets(&self) -> Vec<String> {
        match self.records {
            Some(records) => texts(records.file.targets.keys()),
            None => Vec::new(),
        }
    }

    fn jobs(&self) -> Vec<String> {
        let mut jobs = Vec::new();
        if let Some(records) = self.records {
            let recent = records
                .history
                .newest(RECENT_JOBS, |_| true)
                .unwrap_or_default();
            jobs = texts(recent.iter().map(|sent| sent.key().reference()));
        }
        jobs.push("last".to_owned());
        jobs.extend(self.runs());
        jobs
    }

    fn runs(&self) -> Vec<String> {
        let Some(records) = self.records else {
            return Vec::new();
        };
        let names = records.runs.names();
        texts(names)
            .into_iter()
            .chain(["last".to_owned()])
            .map(|name| format!("@{name}"))
            .collect()
    }

    fn ledger_paths(&self) -> Option<Vec<String>> {
        let files = self.records?.file.ledger.as_ref()?.files();
        Some(texts(files.iter().map(|file| &file.path)))
    }

    /// Of the host that was typed: by their paths once the word starts like one, or else by their names.
    fn sbatch_files(&self) -> Option<Vec<String>> {
        let records = self.records?;
        let repo = &records.project.repo;
        let commit = repo.origin(&records.file.branch).ok()?.commit;
        let wants_paths = self.words.last()?.to_string_lossy().starts_with("slurm/");
        let offered = repo
            .sbatch_files(&commit, &records.file.scripts(), &*self.workspace.sink)
            .ok()?;
        let paths = offered
            .into_iter()
            .map(|file| file.key.path)
            .chain(repo.job_scripts(&commit).ok()?);
        let mut names = Vec::new();
        for path in paths {
            if path
                .cluster_folder()
                .is_none_or(|host| self.is_typed(host.as_str()) || self.is_typed("any"))
            {
                names.push(
                    if wants_paths {
                        path.as_str()
                    } else {
                        path.within_slurm()
                    }
                    .to_owned(),
                );
            }
        }
        Some(names.into_iter().unique().collect())
    }

    fn local_paths(&self) -> Vec<String> {
        let typed = self
            .words
            .last()
            .map(|word| word.to_string_lossy())
            .unwrap_or_default();
        let found = glob::glob(&format!("{}*", glob::Pattern::escape(&typed)))
            .into_iter()
            .flatten()
            .flatten();
        found
            .map(|path| format!("{}{}", path.display(), if path.is_dir() { "/" } else { "" }))
            .collect()
    }
}
