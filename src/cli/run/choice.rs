//! What the positional words of `ct run` ask for.

use itertools::Itertools;

use super::args::Args;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::plan::facts::Commits;
use crate::model::reference::NamedJob;
use crate::model::words::{pasteable, texts};
use crate::store::records::Records;
use crate::workspace::Workspace;

pub struct Choice {
    /// Named files are for one host, or under `--check` and `any` for all that have them.
    pub hosts: Vec<Host>,
    pub files: Files,
    /// `ct run any`: one of the hosts is yet to be chosen.
    pub is_any: bool,
}

pub enum Files {
    /// `ct run all`
    New,
    /// `ct run HOST`
    Unnamed,
    Named(Vec<String>),
}

impl Choice {
    /// `after` are the jobs of `--after`.
    pub fn of(
        args: &Args,
        after: &[NamedJob],
        workspace: &Workspace,
        records: &Records,
    ) -> Result<Self> {
        let mut targets = records.file.select(&args.targets)?;
        if args.target.as_deref() == Some("all") {
            records.require_ledger()?;
            return Ok(Self {
                hosts: targets,
                files: Files::New,
                is_any: false,
            });
        }
        let files = args.file_names();
        let first = args.target.as_deref().unwrap_or("");
        let names_host = targets
            .iter()
            .chain(&workspace.config()?.clusters)
            .any(|host| host.as_str() == first);
        if first == "any" && !names_host {
            if files.is_empty() {
                return Err(Error::usage("`run any` needs a file").hint("write `ct run any FILE`"));
            }
            if let Some(parent) = after.first() {
                targets = vec![records.file.target(parent.reference.host.as_str())?];
            }
            return Ok(Self {
                hosts: targets,
                files: Files::Named(files),
                is_any: true,
            });
        }
        if !args.targets.is_empty() {
            return Err(Error::usage("-t goes with `run all` and `run any`")
                .hint("write `ct run all -t a,b`, or `ct run HOST`"));
        }
        if names_host {
            return Ok(Self::of_files(vec![records.file.target(first)?], files));
        }
        if args.wrap.is_some() && !first.is_empty() {
            let error = Error::usage(format!(
                "{first} is not a cluster, and --wrap takes no files"
            ));
            return Err(error.suggesting(first, targets.iter().map(Host::as_str)));
        }
        if targets.len() > 1 && !args.check {
            targets = vec![host_of_file(first, records, &targets)?];
        }
        let words = args.target.iter().cloned().chain(files);
        Ok(Self::of_files(targets, words.collect()))
    }

    /// For the command's key, which is the same whichever host is chosen.
    pub fn words_of_any(&self) -> Option<Vec<String>> {
        match &self.files {
            Files::Named(names) if self.is_any => Some([&texts(["any"]), &names[..]].concat()),
            _ => None,
        }
    }

    fn of_files(hosts: Vec<Host>, names: Vec<String>) -> Self {
        let files = if names.is_empty() {
            Files::Unnamed
        } else {
            Files::Named(names)
        };
        Self {
            hosts,
            files,
            is_any: false,
        }
    }
}

/// Among several targets, only a whole path names its cluster.
fn host_of_file(word: &str, records: &Records, targets: &[Host]) -> Result<Host> {
    let names = targets.iter().join(", ");
    if word.is_empty() {
        return Err(Error::usage("which cluster?")
            .hint(format!("write `ct run all`, or name one of {names}")));
    }
    if let Some((folder, _)) = word
        .strip_prefix("slurm/")
        .and_then(|path| path.split_once('/'))
    {
        return records.file.target(folder);
    }
    let repo = &records.project.repo;
    let has_script = |host: &&Host| {
        let found = repo
            .origin(&records.file.branch)
            .and_then(|origin| repo.script_named(&origin.commit, host, word));
        matches!(found, Ok(Some(_)))
    };
    let target = records.file.target(word);
    match targets.iter().find(has_script) {
        Some(host) => target.map_err(|error| {
            error.hint(format!(
                "name the cluster first, as in `ct run {host} {}`",
                pasteable(word)
            ))
        }),
        None => target,
    }
}
