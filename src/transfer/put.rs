//! Decides which files `ct put` copies, and where to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::get::{Source, base_of};
use super::upload::{Outgoing, cannot_read};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::words::some_of;
use crate::monitor::Tracking;
use crate::remote::upload::{InspectDestination, RemoteDestination};
use crate::ssh::{CallOptions, cannot_send};
use crate::store::stamps::FileState;
use crate::store::stamps::{Stamp, Stamps};
use crate::transfer::download::is_reserved;
use crate::workspace::Workspace;

/// The files to copy, by their paths below the destination.
#[derive(Default)]
pub struct LocalFiles {
    pub by_name: BTreeMap<String, LocalFile>,
    pub errors: Vec<Error>,
}

pub struct LocalFile {
    /// Absolute, with no links in it.
    pub path: PathBuf,
    found: Metadata,
}

#[derive(Default)]
pub struct PutPlan {
    pub files: Vec<Outgoing>,
    /// Of the remote files that would be written over, by their paths.
    replaced: HashMap<String, Stamp>,
    pub unchanged: usize,
    pub errors: Vec<Error>,
}

impl LocalFiles {
    /// A relative path keeps its folders. Of any other, the last name is kept, or all from the first wildcard.
    pub fn add_argument(&mut self, typed: &Path) {
        let parts: Vec<_> = typed
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let mut paths = vec![typed.to_owned()];
        let mut first_kept = parts.len().saturating_sub(1);
        if !typed.exists() {
            paths = glob::glob(&typed.to_string_lossy())
                .into_iter()
                .flatten()
                .flatten()
                .collect();
            let is_pattern =
                |part: &Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
            first_kept = parts.iter().position(is_pattern).unwrap_or(first_kept);
        }
        if parts
            .iter()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            first_kept = 0;
        }
        if paths.is_empty() {
            self.errors.push(Error::new(
                ErrorKind::NoFile,
                format!("no file matches {}", typed.display()),
            ));
        }
        for path in paths {
            let kept = path
                .components()
                .filter(|part| *part != Component::CurDir)
                .skip(first_kept);
            let name: PathBuf = kept
                .filter(|part| matches!(part, Component::Normal(_)))
                .collect();
            self.add_link_or_file(&path, &name, &[]);
        }
    }

    fn add_link_or_file(&mut self, path: &Path, name: &Path, above: &[PathBuf]) {
        match path.canonicalize() {
            Ok(real) => self.add(real, name, above),
            Err(error) => self.errors.push(cannot_read(path, &error)),
        }
    }

    /// `path` has no links. `above` are the folders on the way here, so that a loop of links ends.
    fn add(&mut self, path: PathBuf, name: &Path, above: &[PathBuf]) {
        let added = match fs::metadata(&path) {
            Ok(found) if found.is_dir() => self
                .add_folder(&path, name, above)
                .map_err(|error| cannot_read(&path, &error)),
            Ok(found) if found.is_file() => self.add_file(name, LocalFile { path, found }),
            Ok(_) => Ok(()),
            Err(error) => Err(cannot_read(&path, &error)),
        };
        self.errors.extend(added.err());
    }

    fn add_folder(&mut self, folder: &Path, name: &Path, above: &[PathBuf]) -> std::io::Result<()> {
        if above.iter().any(|other| other == folder) {
            return Ok(());
        }
        let above = [above, &[folder.to_owned()]].concat();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if is_left_out(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let name = &name.join(entry.file_name());
            if entry.file_type()?.is_symlink() {
                self.add_link_or_file(&entry.path(), name, &above);
            } else {
                self.add(entry.path(), name, &above);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: &Path, file: LocalFile) -> Result<()> {
        let refuse = |why: &str| {
            Error::new(
                ErrorKind::Local,
                format!("{} was not copied: {why}", file.path.display()),
            )
        };
        let name = name.to_str().ok_or_else(|| refuse("rename it in UTF-8"))?;
        match self.by_name.get(name) {
            Some(other) if other.path == file.path => Ok(()),
            Some(other) => Err(refuse(&format!(
                "{} goes to the same place",
                other.path.display()
            ))),
            None => {
                self.by_name.insert(name.to_owned(), file);
                Ok(())
            }
        }
    }
}

/// Of a folder's files: ct's and git's own, and what macOS strews.
fn is_left_out(name: &str) -> bool {
    is_reserved(name) || matches!(name, ".ct" | ".DS_Store") || name.starts_with("._")
}

/// Of a remote file, so that a later `put` can tell ct's own copy.
pub fn stamp(host: &Host, file: &Outgoing, state: &FileState) -> Stamp {
    let remote_path = format!("{host}:{}", file.remote_path());
    Stamp::of(Path::new(&remote_path), &state.rounded()).with_source(&file.from.to_string_lossy())
}

impl PutPlan {
    /// The remote files that it would write over, and that may be the user's own work.
    pub fn doubtful_paths(&self, stamps: &Stamps) -> Result<Vec<String>> {
        let unknown = stamps.unknown(self.replaced.values().cloned().collect())?;
        let doubtful = self
            .replaced
            .iter()
            .filter(|(_, stamp)| unknown.contains(stamp));
        Ok(doubtful.map(|(path, _)| path.clone()).sorted().collect())
    }

    pub fn leave_out(&mut self, remote_paths: &[String]) {
        let remote_paths: HashSet<_> = remote_paths.iter().collect();
        self.files
            .retain(|file| !remote_paths.contains(&file.remote_path()));
    }
}

pub fn plan(
    tracking: &Tracking,
    to: &Source,
    files: BTreeMap<String, LocalFile>,
) -> Result<PutPlan> {
    let tracked_here = tracked_here(tracking.workspace, to)?;
    let there = inspect(tracking, to, &files)?;
    let present: HashMap<_, _> = there
        .present
        .iter()
        .map(|file| (file.name.as_str(), file))
        .collect();
    let mut plan = PutPlan::default();
    let mut refused: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (name, LocalFile { path, found }) in files {
        let (folder, rest) = nearest_folder(&there, &name);
        let outgoing = Outgoing {
            from: path,
            found,
            folder,
            rest,
        };
        let remote_path = outgoing.remote_path();
        if there.tracked.contains(&remote_path) || tracked_here.contains(&name) {
            refused.entry("git tracks them").or_default().push(name);
            continue;
        }
        if remote_path
            .split('/')
            .skip(1)
            .any(|part| part != "." && is_reserved(part))
        {
            refused
                .entry("the name belongs to git or ct")
                .or_default()
                .push(name);
            continue;
        }
        if let Some(remote) = present.get(name.as_str()) {
            let state = FileState {
                size: remote.size,
                modified: remote.modified,
            };
            if state.is_copy_of(&FileState::of(&outgoing.found)) {
                plan.unchanged += 1;
                continue;
            }
            plan.replaced
                .insert(remote_path.clone(), stamp(&to.host, &outgoing, &state));
        }
        plan.files.push(outgoing);
    }
    for (why, names) in refused {
        let error = Error::new(
            ErrorKind::Local,
            format!("not copied, since {why}: {}", some_of(names)),
        );
        plan.errors.push(
            error
                .hint("code goes by `ct push`; for a copy, name another folder after the colon")
                .on(&to.host),
        );
    }
    Ok(plan)
}

/// The paths below the destination that git tracks here. A copy would be in the way of the next sync.
fn tracked_here(workspace: &Workspace, to: &Source) -> Result<HashSet<String>> {
    let is_in_clone = to.pattern.is_relative() && workspace.clone_on(&to.host)?.is_some();
    let Some(found) = workspace.find_project()?.filter(|_| is_in_clone) else {
        return Ok(HashSet::new());
    };
    let repo = found.project.repo;
    let folder = repo.top().join(Path::new(&to.pattern.to_string()));
    let tracked = repo.git.tracked_files()?;
    let names = tracked
        .iter()
        .filter_map(|path| path.strip_prefix(&folder).ok()?.to_str());
    Ok(names.map(str::to_owned).collect())
}

fn inspect(
    tracking: &Tracking,
    to: &Source,
    files: &BTreeMap<String, LocalFile>,
) -> Result<RemoteDestination> {
    let names = files.keys().map(|name| format!("./{name}")).collect_vec();
    let mut folders = BTreeSet::new();
    for name in &names {
        folders.extend(name.match_indices('/').map(|(end, _)| &name[..end]));
    }
    let input = |to: &mut dyn Write| {
        let (folders, names) = (folders.iter().join("\0"), names.join("\0"));
        write!(to, "{folders}\0\0{}\0{names}\0", names.len() + 1).map_err(cannot_send)
    };
    let operation = InspectDestination {
        base: &base_of(tracking, to)?,
        folder: &to.pattern,
    };
    let options = CallOptions::with_input(&input);
    tracking
        .workspace
        .runner
        .run_with(&to.host, &operation, options, |_| {})
}

/// The deepest real folder that exists on the way to `name`, and the rest of the way.
fn nearest_folder(there: &RemoteDestination, name: &str) -> (String, String) {
    let path = format!("./{name}");
    for (end, _) in path.rmatch_indices('/') {
        if let Some(real) = there.folders.get(&path[..end]) {
            return (real.clone(), path[end + 1..].to_owned());
        }
    }
    (there.anchor.clone(), format!("{}{name}", there.missing))
}
