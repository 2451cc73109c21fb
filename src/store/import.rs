//! Takes over the Python ct's ledger and history. Its files are only read.
//!
//! People try one tool and go back to the other for a while, so lines that the Python ct adds later
//! are taken over too.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::VERSION;
use super::file::{self, Durability};
use super::history::History;
use super::project::Project;
use super::project_file::ProjectFile;
use crate::model::error::Error;
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::plan::ledger::{Content, Entry, Ledger, Status};
use crate::model::plan::order::{Order, Submission, Traces};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job_id::JobId;
use crate::view;

const MARKS: &str = "imported.json";
const FILES: [&str; 2] = ["seen.jsonl", "jobs.jsonl"];

#[derive(Deserialize)]
struct SeenLine {
    target: Host,
    path: RepoPath,
    blob: ObjectId,
    status: Status,
    at: Timestamp,
}

#[derive(Deserialize)]
struct JobLine {
    target: Host,
    id: String,
    sbatch: RepoPath,
    commit: ObjectId,
    at: Timestamp,
}

/// How much of one project's old state was taken over, and when.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mark {
    sizes: [u64; 2],
    at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
struct Marks {
    version: u32,
    projects: BTreeMap<String, Mark>,
}

impl Marks {
    fn load(project: &Project) -> Result<Self, Error> {
        let bytes = file::read(&project.state_folder().join(MARKS))?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }
}

pub struct Import {
    name: String,
    before: Mark,
    now: Mark,
}

impl Import {
    /// `None` if there is nothing to take over. State of the same name beside a `.ct.toml` that
    /// the Python ct never wrote belongs to another project.
    pub fn due(project: &Project, file: &ProjectFile) -> Result<Option<Self>, Error> {
        let sizes = FILES.map(|name| {
            project
                .old_state
                .join(&file.name)
                .join(name)
                .metadata()
                .ok()
                .map(|m| m.len())
        });
        if sizes == [None, None] {
            return Ok(None);
        }
        let now = Mark {
            sizes: sizes.map(|size| size.unwrap_or(0)),
            at: Timestamp::now(),
        };
        let before = match Marks::load(project)?.projects.get(&file.name) {
            _ if file.version == 0 && project.is_set_up() => Mark::default(),
            Some(mark) if mark.sizes != now.sizes => *mark,
            _ => return Ok(None),
        };
        Ok(Some(Self {
            name: file.name.clone(),
            before,
            now,
        }))
    }

    /// Lines that are torn or not understood are passed over.
    fn lines<T: DeserializeOwned>(
        &self,
        project: &Project,
        name: &str,
    ) -> Result<Option<Vec<T>>, Error> {
        let parse = |bytes: Vec<u8>| {
            let text = String::from_utf8_lossy(&bytes);
            text.lines()
                .filter_map(|line| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok())
                .collect()
        };
        Ok(file::read(&project.old_state.join(&self.name).join(name))?.map(parse))
    }

    /// Adds to the ledger in `file`, and returns the jobs that `history` lacks.
    pub fn apply(
        &self,
        project: &Project,
        file: &mut ProjectFile,
        history: &History,
    ) -> Result<Vec<Submission>, Error> {
        let mut entries = 0;
        if let Some(mut seen) = self.lines::<SeenLine>(project, FILES[0])? {
            // What was forgotten here since the last import stays forgotten.
            seen.retain(|line| line.at.as_second() >= self.before.at.as_second());
            // A blob that cannot be read keeps its git id, which matches just as well.
            let hashes = project
                .repo
                .hash_blobs(&seen.iter().map(|line| &line.blob).collect::<Vec<_>>())
                .unwrap_or_default();
            let ledger = file.ledger.get_or_insert_with(Ledger::started);
            entries = seen.len();
            for SeenLine {
                target,
                path,
                blob,
                status,
                at,
            } in seen
            {
                let content = hashes
                    .get(&blob)
                    .cloned()
                    .map_or(Content::Blob(blob), Content::Sha256);
                ledger.record(
                    &target,
                    &path,
                    Entry {
                        content,
                        status,
                        at,
                    },
                );
            }
        }
        let known: HashSet<_> = history
            .all()
            .iter()
            .map(|sent| (sent.reference(), sent.at))
            .collect();
        let lines = self
            .lines::<JobLine>(project, FILES[1])?
            .unwrap_or_default();
        let mut commits = HashMap::new();
        let jobs = lines
            .into_iter()
            .filter_map(|line| submission(line, project, file, &mut commits));
        let jobs: Vec<_> = jobs
            .filter(|sent| !known.contains(&(sent.reference(), sent.at)))
            .collect();
        if entries + jobs.len() > 0 && !project.is_read_only {
            view::note(format!(
                "imported from the Python ct: {entries} ledger entries, {} jobs",
                jobs.len()
            ));
        }
        Ok(jobs)
    }

    pub fn mark(&self, project: &Project, is_done: bool) -> Result<(), Error> {
        let mut marks = Marks {
            version: VERSION,
            ..Marks::load(project)?
        };
        marks.projects.insert(
            self.name.clone(),
            if is_done { self.now } else { self.before },
        );
        let text = serde_json::to_vec(&marks).map_err(anyhow::Error::from)?;
        file::replace(
            &project.state_folder().join(MARKS),
            &text,
            None,
            Durability::Synced,
        )
    }
}

fn submission(
    line: JobLine,
    project: &Project,
    file: &ProjectFile,
    commits: &mut HashMap<ObjectId, Option<ObjectId>>,
) -> Option<Submission> {
    let (id, cluster) = line.id.split_once(';').unwrap_or((&line.id, ""));
    let id: JobId = id.parse().ok()?;
    let commit = commits
        .entry(line.commit.clone())
        .or_insert_with(|| project.repo.commit(line.commit.as_str()))
        .clone();
    let script = commit
        .as_ref()
        .and_then(|commit| project.repo.script(commit, &line.sbatch).ok());
    let folder = file.clone_on(&line.target).ok().map(ToString::to_string);
    let mut traces = Traces::of(
        &line.sbatch,
        &Directives::read(&script.unwrap_or_default(), &[]),
        folder.as_deref().unwrap_or("~"),
    );
    traces.paths.script = None;
    let order = Order {
        host: line.target,
        path: line.sbatch,
        commit: commit.unwrap_or(line.commit),
        sha256: None,
        branch: None,
        pinned: false,
        options: Vec::new(),
        args: Vec::new(),
        env: BTreeMap::new(),
    };
    Some(Submission {
        id,
        cluster: cluster.parse().ok(),
        token: None,
        at: line.at,
        order,
        traces,
    })
}
