//! Decides which files `ct get` copies, and where to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use itertools::Itertools;

use crate::model::error::{Error, ErrorKind, Result, successes};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::model::run::pin::Pin;
use crate::model::slurm::job_id::JobId;
use crate::model::words::{pasteable, some_of};
use crate::monitor::Tracking;
use crate::remote::files::{Base, ListFiles, Listing, RemoteFile};
use crate::ssh::fan_out::fan_out;
use crate::store::history::Summary;
use crate::store::stamps::FileState;
use crate::store::stamps::{Stamp, Stamps};
use crate::transfer::download::{Destination, Placement, Refusal};

const PATTERNS_A_CALL: usize = 150;

/// What one argument of `ct get` names, or the last of `ct put`.
pub struct Source {
    pub host: Host,
    /// The pattern starts in this job's folder.
    pub job: Option<JobId>,
    /// Or in this one, which the history has of a job.
    pub workdir: Option<String>,
    pub pattern: RemotePath,
    /// The clone, or home on a host that has none.
    pub folder: RemotePath,
}

pub struct HostFiles {
    pub host: Host,
    pub files: Vec<RemoteFile>,
}

pub struct FileCopy {
    pub host: Host,
    pub file: RemoteFile,
    pub to: PathBuf,
    /// Of the file that it would write over.
    pub(super) replaces: Option<Stamp>,
}

impl FileCopy {
    pub(super) fn source(&self) -> String {
        // The results of an automatic pin move to the clone, and are the same files there.
        let path = &self.file.path;
        match Pin::split_off(path).filter(|(pin, _)| pin.is_automatic) {
            Some((pin, _)) => format!("{}:{}", self.host, path.replacen(&format!("{pin}/"), "", 1)),
            None => format!("{}:{path}", self.host),
        }
    }

    fn replaced_stamp(&self) -> Option<Stamp> {
        Some(self.replaces.as_ref()?.with_source(&self.source()))
    }
}

#[derive(Default)]
pub struct CopyPlan {
    /// Host by host.
    pub copies: Vec<FileCopy>,
    pub unchanged: usize,

    pub errors: Vec<Error>,
    /// Which remote file each local path is for.
    claims: HashMap<PathBuf, String>,
}

/// The files that `sources` name. A source that names none adds to `errors`.
pub fn list(tracking: &Tracking, sources: &[Source], errors: &mut Vec<Error>) -> Vec<HostFiles> {
    let hosts: Vec<&Host> = sources
        .iter()
        .map(|source| &source.host)
        .sorted()
        .dedup()
        .collect();
    let results = fan_out(&hosts, |host| {
        list_on_host(
            tracking,
            sources.iter().filter(|source| source.host == **host),
        )
    });
    let mut listed = Vec::new();
    for (host, results) in hosts.into_iter().zip(results) {
        let files = successes(results, errors).into_iter().flatten().collect();
        listed.push(HostFiles {
            host: host.clone(),
            files,
        });
    }
    listed
}

/// One call for each folder, in turn, since sshd allows few sessions.
fn list_on_host<'a>(
    tracking: &Tracking,
    sources: impl Iterator<Item = &'a Source>,
) -> Vec<Result<Vec<RemoteFile>>> {
    let mut results = Vec::new();
    let mut by_base: BTreeMap<Base, Vec<&Source>> = BTreeMap::new();
    for source in sources {
        match base_of(tracking, source) {
            Ok(base) => by_base.entry(base).or_default().push(source),
            Err(error) => results.push(Err(error)),
        }
    }
    for (base, sources) in &by_base {
        for batch in sources.chunks(PATTERNS_A_CALL) {
            let patterns = &batch.iter().map(|source| &source.pattern).collect_vec();
            match tracking
                .workspace
                .runner
                .run(&batch[0].host, &ListFiles { base, patterns })
            {
                Ok(listings) => results.extend(
                    batch
                        .iter()
                        .zip(listings)
                        .map(|(source, listing)| files_of(tracking, source, base, listing)),
                ),
                Err(error) => results.push(Err(error)),
            }
        }
    }
    results
}

fn files_of(
    tracking: &Tracking,
    source: &Source,
    base: &Base,
    mut listing: Listing,
) -> Result<Vec<RemoteFile>> {
    let Source { host, pattern, .. } = source;
    let sink = &tracking.workspace.sink;
    if let Some(words) = &listing.stderr {
        sink.warn(
            &Error::warning(format!("part of {pattern} cannot be read"))
                .quoting(words)
                .on(host),
        );
    }
    if !listing.left_out.is_empty() {
        let message = format!(
            "left out, since they are links: {}",
            some_of(&listing.left_out)
        );
        sink.warn(
            &Error::warning(message)
                .hint("name one to get what it leads to")
                .on(host),
        );
    }
    let way_to_pins = way_to_pins(tracking, source, &listing.pins);
    if listing.files.is_empty() {
        let error = Error::new(
            ErrorKind::NoFile,
            format!("no file matches {pattern} in {base}"),
        );
        return Err(error
            .hint(way_to_pins.unwrap_or_else(|| where_else(source)))
            .on(host));
    }
    if let Some(hint) = way_to_pins {
        sink.warn(
            &Error::warning(format!("pins hold more matches for {pattern}"))
                .hint(hint)
                .on(host),
        );
    }
    listing.files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(listing.files)
}

pub(super) fn base_of(tracking: &Tracking, source: &Source) -> Result<Base> {
    let mut workdir = source.workdir.clone();
    if let Some(id) = &source.job {
        let rows = tracking.tracker(&source.host).job(id)?;
        workdir = rows.into_iter().find_map(|job| job.paths.workdir);
    }
    match workdir {
        Some(folder) if folder.starts_with('/') => Ok(Base::Exact(folder)),
        _ => Ok(Base::Configured(source.folder.clone())),
    }
}

/// `None` if no pin has a match.
fn way_to_pins(tracking: &Tracking, source: &Source, pins: &[Pin]) -> Option<String> {
    let Source { host, pattern, .. } = source;
    let first = pins.first()?;
    let ran_there = |sent: &Summary| {
        sent.host == *host
            && sent.pinned == Some(true)
            && pins.iter().any(|pin| pin.has(&sent.commit))
    };
    let way = match tracking
        .history
        .newest(1, ran_there)
        .unwrap_or_default()
        .first()
    {
        Some(sent) => format!("{}:{pattern}", sent.key().reference()),
        None => format!("{host}:{first}/{pattern}"),
    };
    Some(format!(
        "a pinned job has a folder of its own: `ct get {}`; `outputs` in .ct.toml shares a folder with the clone",
        pasteable(way)
    ))
}

fn where_else(source: &Source) -> String {
    let Source { host, pattern, .. } = source;
    if pattern.to_string().parse::<JobId>().is_ok() {
        return format!("for a job's folder, write {host}:{pattern}:PATH");
    }
    format!("`ct sh {host} -- ls` shows what is there")
}

impl CopyPlan {
    pub fn new(listed: Vec<HostFiles>, destination: &mut Destination) -> Result<Self> {
        let mut plan = Self::default();
        for HostFiles { host, files } in listed {
            let mut refused: BTreeMap<Refusal, Vec<String>> = BTreeMap::new();
            for file in files {
                match destination.place(&file.name)? {
                    Placement::At(to) => plan.add(FileCopy {
                        host: host.clone(),
                        file,
                        to,
                        replaces: None,
                    }),
                    Placement::Refused(why) => refused.entry(why).or_default().push(file.name),
                }
            }
            for (why, names) in refused {
                let message = format!("not copied, since {}: {}", why.in_words(), some_of(names));
                plan.errors.push(
                    Error::new(ErrorKind::Local, message)
                        .hint("choose another folder with -o DIR")
                        .on(&host),
                );
            }
        }
        Ok(plan)
    }

    /// Takes out the copies that would write over a file which may be the user's own work, or the
    /// only copy of another source's.
    pub fn take_doubtful(&mut self, stamps: &Stamps) -> Result<Vec<FileCopy>> {
        let replaced = self.copies.iter().filter_map(FileCopy::replaced_stamp);
        let unknown = stamps.unknown(replaced.collect())?;
        let is_doubtful = |copy: &mut FileCopy| {
            copy.replaced_stamp()
                .is_some_and(|stamp| unknown.contains(&stamp))
        };
        Ok(self.copies.extract_if(.., is_doubtful).collect())
    }

    pub fn put_back(&mut self, copies: Vec<FileCopy>) {
        self.copies.extend(copies);
        self.copies.sort_by(|a, b| a.host.cmp(&b.host));
    }

    fn add(&mut self, mut copy: FileCopy) {
        let FileCopy { host, file, to, .. } = &copy;
        let source = format!("{host}:{}", file.path);
        if let Some(other) = self.claims.get(to) {
            if *other != source {
                let message = format!(
                    "{} was not copied: {other} goes to the same place",
                    file.name
                );
                let hint = "get each into its own folder with -o DIR";
                self.errors
                    .push(Error::new(ErrorKind::Local, message).hint(hint).on(host));
            }
            return;
        }
        self.claims.insert(to.clone(), source);
        if let Some(here) = FileState::at(to) {
            if here.is_copy_of(&FileState {
                size: file.size,
                modified: file.modified,
            }) {
                self.unchanged += 1;
                return;
            }
            copy.replaces = Some(Stamp::of(to, &here));
        }
        self.copies.push(copy);
    }
}
