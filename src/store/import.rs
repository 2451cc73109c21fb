//! Takes over the Python ct's ledger and history. Its files are only read.
//!
//! People try one tool and go back to the other for a while, so lines that the Python ct adds later
//! are taken over too.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::history::History;
use super::project::Project;
use super::project_file::ProjectFile;
use super::{file, to_json};
use crate::model::error::Result;
use crate::model::names::{FileKey, Host, ObjectId, RepoPath};
use crate::model::plan::facts::Commits;
use crate::model::project::ledger::{Content, Entry, Ledger, Status};
use crate::model::run::spec::JobSpec;
use crate::model::run::submission::{JobDetails, SentJob, Submission};
use crate::model::run::values::Values;
use crate::model::slurm::directives::Directives;

const MARKS: &str = "imported.json";
const SEEN: &str = "seen.jsonl";
const JOBS: &str = "jobs.jsonl";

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
    /// `ID`, or `ID;CLUSTER`.
    id: String,
    sbatch: RepoPath,
    commit: ObjectId,
    at: Timestamp,
}

/// How much of one project's old state was taken over, and when.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mark {
    /// Of the two files, in bytes.
    sizes: [u64; 2],
    at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
struct Marks {
    projects: BTreeMap<String, Mark>,
}

impl Marks {
    fn load(project: &Project) -> Result<Self> {
        let text = file::read_text(&project.state_folder().join(MARKS))?;
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }
}

pub struct Import {
    project_name: String,
    /// Where the Python ct keeps this project's files.
    folder: PathBuf,
    before: Mark,
    now: Mark,
}

impl Import {
    /// `None` if there is nothing to take over. State of the same name beside a `.ct.toml` that
    /// the Python ct never wrote belongs to another project.
    pub fn due(project: &Project, file: &ProjectFile) -> Result<Option<Self>> {
        let folder = project.old_state.join(&file.name);
        let paths = [folder.join(SEEN), folder.join(JOBS)];
        if !paths.iter().any(|path| path.exists()) {
            return Ok(None);
        }
        let sizes = paths.map(|path| path.metadata().map_or(0, |found| found.len()));
        let is_from_python = file.version.is_none() && project.is_set_up();
        let before = match Marks::load(project)?.projects.get(&file.name) {
            _ if is_from_python => Mark::default(),
            Some(mark) if mark.sizes != sizes => *mark,
            _ => return Ok(None),
        };
        let now = Mark {
            sizes,
            at: Timestamp::now(),
        };
        Ok(Some(Self {
            project_name: file.name.clone(),
            folder,
            before,
            now,
        }))
    }

    /// Returns how many entries it added to the ledger in `file`.
    pub fn add_ledger_entries(&self, project: &Project, file: &mut ProjectFile) -> Result<usize> {
        let path = self.folder.join(SEEN);
        if !path.exists() {
            return Ok(0);
        }
        let mut lines: Vec<SeenLine> = read_lines(&path)?;
        // What was forgotten here since the last import stays forgotten.
        lines.retain(|line| line.at.as_second() >= self.before.at.as_second());
        let blobs: Vec<_> = lines.iter().map(|line| &line.blob).collect();
        let hashes = project.repo.hash_blobs(&blobs).unwrap_or_default();
        let ledger = file.ledger.get_or_insert_with(Ledger::started);
        for line in &lines {
            // A blob that cannot be read keeps its git id, which matches just as well.
            let content = match hashes.get(&line.blob) {
                Some(sha256) => Content::Sha256(sha256.clone()),
                None => Content::Blob(line.blob.clone()),
            };
            let key = FileKey {
                host: line.target.clone(),
                path: line.path.clone(),
            };
            ledger.record(
                &key,
                Entry {
                    content,
                    status: line.status,
                    at: line.at,
                },
            );
        }
        Ok(lines.len())
    }

    /// The jobs that `history` lacks.
    pub fn new_jobs(
        &self,
        project: &Project,
        file: &ProjectFile,
        history: &History,
    ) -> Result<Vec<Submission>> {
        let mut known = HashSet::new();
        history.each_summary(|sent| {
            known.insert((sent.key().reference(), sent.at));
        })?;
        let mut full_ids: HashMap<ObjectId, Option<ObjectId>> = HashMap::new();
        let mut jobs = Vec::new();
        for mut line in read_lines::<JobLine>(&self.folder.join(JOBS))? {
            let full_id = full_ids.entry(line.commit.clone());
            if let Some(full_id) =
                full_id.or_insert_with(|| project.repo.commit(line.commit.as_str()))
            {
                line.commit = full_id.clone();
            }
            if let Some(job) = submission(line, project, file)
                && !known.contains(&(job.reference(), job.job.at))
            {
                jobs.push(job);
            }
        }
        Ok(jobs)
    }

    pub fn mark_begun(&self, project: &Project) -> Result<()> {
        self.save_mark(project, self.before)
    }

    pub fn mark_done(&self, project: &Project) -> Result<()> {
        self.save_mark(project, self.now)
    }

    fn save_mark(&self, project: &Project, mark: Mark) -> Result<()> {
        let mut marks = Marks::load(project)?;
        marks.projects.insert(self.project_name.clone(), mark);
        file::replace(&project.state_folder().join(MARKS), &to_json(marks)?)
    }
}

/// Lines that are torn or not understood are passed over.
fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = file::read_text(path)?;
    let lines = text.trim_start_matches('\u{feff}').lines();
    Ok(lines
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}

fn submission(line: JobLine, project: &Project, file: &ProjectFile) -> Option<Submission> {
    let (id, cluster) = line.id.split_once(';').unwrap_or((&line.id, ""));
    let script = project
        .repo
        .script(&line.commit, &line.sbatch)
        .unwrap_or_default();
    let folder = match file.clone_on(&line.target) {
        Ok(path) => path.to_string(),
        Err(_) => "~".to_owned(),
    };
    let mut details = JobDetails::of(&line.sbatch, &Directives::read(&script, &[]), &folder);
    // The folder is not yet expanded, so this would match no job's path.
    details.paths.script = None;
    let spec = JobSpec {
        host: line.target,
        path: line.sbatch,
        commit: line.commit,
        sha256: None,
        branch: None,
        pinned: false,
        pin_is_automatic: false,
        passed_env: Default::default(),
        of_other_machine: Default::default(),
        options: Vec::new(),
        args: Vec::new(),
        env: Values::new(),
        run_name: None,
        continues: 0,
        snapshot: false,
        defaults: Default::default(),
    };
    let job = SentJob {
        id: id.parse().ok()?,
        cluster: cluster.parse().ok(),
        token: None,
        send: None,
        at: line.at,
        not_before: None,
        submitted_at: None,
        details,
    };
    Some(Submission { job, spec })
}
