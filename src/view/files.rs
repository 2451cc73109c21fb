//! Sbatch files as `ct new` and `ct seen` list them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::table::{Fit, Table};
use super::{Report, Ui};
use crate::model::error::{Error, Result};
use crate::model::names::{FileKey, Host, ObjectId, RepoPath, Sha256};
use crate::model::project::ledger::{Content, Entry, FileStatus, SbatchFile};
use crate::model::run::attempt::{OpenAttempt, unknown_error};
use crate::model::words::some_of;
use crate::sink::Sink;
use crate::store::records::Records;

/// The files on origin that have not been sent or skipped.
#[derive(Serialize)]
pub struct NewFiles<'a> {
    files: Vec<NewFile<'a>>,
}

#[derive(Serialize)]
struct NewFile<'a> {
    host: &'a Host,
    path: &'a RepoPath,
    #[serde(serialize_with = "as_word")]
    status: FileStatus,
    sha256: &'a Sha256,
}

fn as_word<S: Serializer>(status: &FileStatus, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status.word())
}

impl<'a> NewFiles<'a> {
    pub fn among(on_origin: &'a [SbatchFile], records: &Records) -> Result<Self> {
        let mut files = Vec::new();
        for file in on_origin {
            let FileKey { host, path } = &file.key;
            let status = records.file_status(file)?;
            if records.file.targets.contains_key(host) && !matches!(status, FileStatus::Seen(_)) {
                files.push(NewFile {
                    host,
                    path,
                    status,
                    sha256: &file.sha256,
                });
            }
        }
        Ok(Self { files })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl Report for NewFiles<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
        ]);
        for file in &self.files {
            table.add(&[
                file.host.as_str(),
                file.path.as_str(),
                &file.status.to_string(),
            ]);
        }
        ui.table(&table)
    }
}

/// The ledger's entries, then the attempts that are not settled.
#[derive(Serialize)]
pub struct SeenFiles<'a> {
    files: Vec<SeenFile<'a>>,
}

#[derive(Serialize)]
struct SeenFile<'a> {
    host: Host,
    path: RepoPath,
    status: &'static str,
    sha256: Option<&'a Sha256>,
    blob: Option<&'a ObjectId>,
    recorded_at: String,
}

impl<'a> SeenFiles<'a> {
    pub fn of(records: &'a Records) -> Result<Self> {
        let ledger = records.require_ledger()?;
        let mut files = Vec::new();
        for file in ledger.files() {
            for entry in ledger.versions(&file) {
                files.push(SeenFile::of_entry(file.clone(), entry));
            }
        }
        files.extend(records.runs.outbox.unconfirmed().map(SeenFile::of_attempt));
        Ok(Self { files })
    }
}

impl<'a> SeenFile<'a> {
    fn of_entry(file: FileKey, entry: &'a Entry) -> Self {
        let mut row = Self::new(file, entry.status.as_str(), entry.at);
        match &entry.content {
            Content::Sha256(sha256) => row.sha256 = Some(sha256),
            Content::Blob(blob) => row.blob = Some(blob),
        }
        row
    }

    fn of_attempt(open: OpenAttempt<'a>) -> Self {
        let spec = open.spec;
        let mut row = Self::new(spec.file(), FileStatus::Unknown.word(), open.attempt.at);
        row.sha256 = spec.sha256.as_ref();
        row
    }

    fn new(file: FileKey, status: &'static str, at: Timestamp) -> Self {
        Self {
            host: file.host,
            path: file.path,
            status,
            sha256: None,
            blob: None,
            recorded_at: format!("{at:.0}"),
        }
    }
}

impl Report for SeenFiles<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
            ("SHA-256", Fit::Whole),
            ("WHEN", Fit::Whole),
        ]);
        for file in &self.files {
            let digest = file.sha256.map_or("", Sha256::short);
            table.add(&[
                file.host.as_str(),
                file.path.as_str(),
                file.status,
                digest,
                &file.recorded_at,
            ]);
        }
        if table.is_empty() {
            ui.note("the ledger is empty");
        }
        ui.table(&table)
    }
}

/// Of job scripts that `run all` and `new` do not offer.
pub fn warn_of_what_is_left_out(
    ui: &Ui,
    files: &[SbatchFile],
    records: &Records,
    commit: &ObjectId,
) -> Result<()> {
    let scripts = records.left_out_scripts(commit)?;
    if !scripts.is_empty() {
        ui.warn(&Error::warning(format!(
            "`scripts` in .ct.toml leaves out {}; `ct init .` offers to change that",
            some_of(scripts)
        )));
    }
    let mut hosts: BTreeSet<_> = files.iter().map(|file| &file.key.host).collect();
    hosts.retain(|host| !records.file.targets.contains_key(*host));
    if !hosts.is_empty() {
        let folders = some_of(hosts.iter().map(|host| format!("slurm/{host}/")));
        let warning = Error::warning(format!(
            "not a target, though it has sbatch files: {folders}"
        ));
        ui.warn(&warning.hint("to add a cluster, select it in `ct init`, then run `ct init .`"));
    }
    Ok(())
}

/// For commands that show the ledger and contact no cluster.
pub fn warn_of_unknown(ui: &Ui, records: &Records) {
    if !records.runs.outbox.is_confirmed() && records.is_locked_elsewhere() {
        ui.note("another ct is sending now, so the files marked unknown may be on their way");
        return;
    }
    let hosts: BTreeSet<_> = records
        .runs
        .outbox
        .unconfirmed()
        .map(|open| open.host())
        .collect();
    for host in hosts {
        if let Some(warning) = unknown_error(&records.runs.outbox.unconfirmed_on(host), "") {
            ui.warn(&warning);
        }
    }
}
