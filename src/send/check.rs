//! When would each file start? It advises, and sends nothing.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::error::{Error, Result, successes};
use crate::model::names::{FileKey, ObjectId};
use crate::model::plan::facts::Commits;
use crate::model::project::ledger::SbatchFile;
use crate::model::remote_path::RemotePath;
use crate::model::run::values::Values;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::remote::Runner;
use crate::remote::check::{Candidate, Check, Forecast};
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;

pub struct Checked {
    pub file: FileKey,
    pub forecast: Forecast,
    /// Those that it asks for, by type.
    pub gpus: BTreeMap<String, u64>,
    pub limit_seconds: Option<u64>,
}

/// A file that cannot be read, or a host that cannot be asked, adds to `errors`.
pub fn check(
    runner: &Runner,
    records: &Records,
    commit: &ObjectId,
    files: &[SbatchFile],
    options: &[SbatchOption],
    errors: &mut Vec<Error>,
) -> Vec<Checked> {
    let mut candidates = Vec::new();
    for file in files.iter().sorted_by_key(|file| &file.key.host) {
        match records.project.repo.script_of(commit, file) {
            Ok(text) => {
                let target = records.file.targets.get(&file.key.host);
                let defaults = target
                    .map(|target| target.defaults_for(&text, options, &Values::new()))
                    .unwrap_or_default();
                candidates.push(Candidate {
                    file: file.key.clone(),
                    options: [&defaults.options, options].concat(),
                    text,
                });
            }
            Err(error) => errors.push(error),
        }
    }
    let settings = &records.file;
    let results = fan_out(
        candidates.chunk_by(|a, b| a.file.host == b.file.host),
        |on_host| {
            let clone = settings.clone_on(&on_host[0].file.host)?;
            check_on_host(runner, clone, on_host)
        },
    );
    successes(results, errors).into_iter().flatten().collect()
}

fn check_on_host(
    runner: &Runner,
    clone: &RemotePath,
    mut candidates: &[Candidate],
) -> Result<Vec<Checked>> {
    let mut checked = Vec::new();
    while let Some(first) = candidates.first() {
        let operation = Check::new(clone, candidates);
        let forecasts = runner.run(&first.file.host, &operation)?;
        for (candidate, forecast) in candidates.iter().zip(forecasts) {
            checked.push(Checked {
                file: candidate.file.clone(),
                forecast,
                gpus: candidate.gpus(),
                limit_seconds: candidate.time_limit(),
            });
        }
        candidates = &candidates[operation.count..];
    }
    Ok(checked)
}
