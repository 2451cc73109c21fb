//! From a name as typed to one script of a commit.

use super::{Repo, SBATCH_FOLDER};
use crate::model::error::Result;
use crate::model::names::{FileKey, Host, ObjectId, RepoPath, ambiguous_name};
use crate::model::plan::facts::Commits;
use crate::model::project::ledger::SbatchFile;
use crate::model::project::patterns::{SBATCH_EXTENSION, USUAL_EXTENSIONS};

impl Repo {
    /// A path is taken as it is. A name, with or without its extension, is looked for below
    /// `slurm/HOST/`, then directly in `slurm/`, and last from the top of the repository.
    pub(super) fn find_script(
        &self,
        commit: &ObjectId,
        host: &Host,
        name: &str,
    ) -> Result<Option<SbatchFile>> {
        let name = name.trim_start_matches("./");
        let file_at = |path: RepoPath| {
            self.file_at_key(
                commit,
                FileKey {
                    host: host.clone(),
                    path,
                },
            )
        };
        if name.contains('/')
            && let Ok(path) = name.parse()
            && let Some(file) = file_at(path)?
        {
            return Ok(Some(file));
        }
        let own_folder = format!("{SBATCH_FOLDER}/{host}");
        let mut named = self.paths_below(commit, SBATCH_FOLDER)?;
        named.retain(|path| path.answers_to(name));
        let own = named
            .iter()
            .filter(|path| path.as_str().starts_with(&format!("{own_folder}/")));
        let shared = named.iter().filter(|path| path.folder() == SBATCH_FOLDER);
        for paths in [
            own.cloned().collect(),
            shared.cloned().collect(),
            spellings(name),
        ] {
            let mut scripts = Vec::new();
            for path in paths {
                scripts.extend(file_at(path)?.filter(|file| self.is_meant_by(commit, file, name)));
            }
            if let Some(file) = only_best(scripts, &own_folder, name)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// `train` does not stand for `train.yaml`.
    fn is_meant_by(&self, commit: &ObjectId, file: &SbatchFile, name: &str) -> bool {
        let path = &file.key.path;
        let is_script = |text: String| text.starts_with("#!") || text.contains("#SBATCH");
        path.as_str().ends_with(name)
            || path.extension() == SBATCH_EXTENSION
            || self.script_of(commit, file).is_ok_and(is_script)
    }
}

fn spellings(path: &str) -> Vec<RepoPath> {
    let with_extensions = USUAL_EXTENSIONS
        .iter()
        .map(|extension| format!("{path}.{extension}"));
    with_extensions
        .chain([path.to_owned()])
        .filter_map(|path| path.parse().ok())
        .collect()
}

/// `.sbatch` wins a tie, and then a file directly in the cluster's folder wins over deeper ones.
fn only_best(
    mut scripts: Vec<SbatchFile>,
    own_folder: &str,
    name: &str,
) -> Result<Option<SbatchFile>> {
    let direct = format!("{own_folder}/{name}");
    let rank = |file: &SbatchFile| {
        (
            file.key.path.extension() == SBATCH_EXTENSION,
            file.key.path.answers_to(&direct),
        )
    };
    let best = scripts.iter().map(rank).max();
    scripts.retain(|file| Some(rank(file)) == best);
    if scripts.len() > 1 {
        return Err(ambiguous_name(
            name,
            scripts.iter().map(|file| &file.key.path),
        ));
    }
    Ok(scripts.pop())
}
