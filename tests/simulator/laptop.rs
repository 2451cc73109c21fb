//! The user's project, and ct run inside this process with its output caught.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cluster_tool::Simulation;
use git2::{IndexAddOption, Repository, Signature, Time};
use itertools::Itertools;
use rustix::stdio::{dup2_stderr, dup2_stdout};
use serde_json::Value;

use crate::login::{ARRAY_SCRIPT, ARRAY_TASKS};
use crate::site::{HOSTS, Killed};

/// Each cluster has its own script of each of these names.
pub const SCRIPTS: [&str; 3] = ["a", "b", ARRAY_SCRIPT];
/// The grids that `--each-from` can read.
pub const LARGEST_GRID: usize = 30;

pub struct Laptop {
    pub project: PathBuf,
    repository: Repository,
    versions: usize,
    /// ct's files are those of the user's other machine. The two share the code.
    pub is_desktop: bool,
}

#[derive(Clone, Default)]
pub struct Output {
    /// `None` if ct was killed.
    pub status: Option<u8>,
    pub stdout: String,
    pub stderr: String,
    pub has_panicked: bool,
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_default()
    }

    pub fn says(&self, words: &str) -> bool {
        self.stderr.contains(words)
    }
}

/// What `code.txt` has at `commit`. It tells one version of the code from every other.
pub fn version_at(project: &Path, commit: &str) -> String {
    let repository = Repository::open(project).unwrap();
    let file = repository
        .revparse_single(&format!("{commit}:code.txt"))
        .unwrap();
    String::from_utf8_lossy(file.as_blob().unwrap().content()).into_owned()
}

impl Laptop {
    /// Starts anew in the process's home folder, which is its own.
    pub fn new(hosts: usize) -> Self {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for folder in ["demo", ".local", "away"] {
            let _ = fs::remove_dir_all(home.join(folder));
        }
        let project = home.join("demo");
        let mut options = git2::RepositoryInitOptions::new();
        options
            .initial_head("main")
            .origin_url("/origin.git")
            .external_template(false);
        let repository = Repository::init_opts(&project, &options).unwrap();
        std::env::set_current_dir(&project).unwrap();
        let mut laptop = Self {
            project,
            repository,
            versions: 0,
            is_desktop: false,
        };
        laptop.set_up(&HOSTS[..hosts]);
        laptop.push("dev");
        laptop.push("main");
        laptop
    }

    fn set_up(&self, hosts: &[&str]) {
        let mut settings = "version = 1\nname = 'demo'\n".to_owned();
        for host in hosts {
            settings += &format!("[targets.{host}]\npath = '~/demo'\n");
            for script in SCRIPTS {
                self.add_script(host, script);
            }
        }
        self.write(".ct.toml", &format!("{settings}[ledger]\n"));
        self.write(".gitignore", ".ct.toml\n");
        self.write(
            "../.config/ct/config.toml",
            &format!("clusters = {hosts:?}\n"),
        );
    }

    /// Exchanges ct's files for those of the other machine. At first, that has only the settings.
    pub fn switch_machines(&mut self) {
        let away = self.project.with_file_name("away");
        if fs::create_dir(&away).is_ok() {
            fs::copy(self.project.join(".ct.toml"), away.join(".ct.toml")).unwrap();
        }
        for path in [".ct.toml", ".git/ct", "../.local"] {
            let here = self.project.join(path);
            let there = away.join(here.file_name().unwrap());
            let aside = away.join("aside");
            for (from, to) in [(&here, &aside), (&there, &here), (&aside, &there)] {
                if from.exists() {
                    fs::rename(from, to).unwrap();
                }
            }
        }
        self.is_desktop = !self.is_desktop;
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn write_grids() {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for size in 1..=LARGEST_GRID {
            let text = format!("N\n{}\n", (1..=size).join("\n"));
            fs::write(home.join(format!("{size}.csv")), text).unwrap();
        }
    }

    pub fn add_script(&self, host: &str, name: &str) {
        let mut text = "#!/bin/bash\n".to_owned();
        if name == ARRAY_SCRIPT {
            text += &format!("#SBATCH --array={ARRAY_TASKS}\n");
        }
        self.write(&format!("slurm/{host}/{name}.sbatch"), &text);
    }

    pub fn edit(&mut self) {
        self.versions += 1;
        self.write("code.txt", &format!("version {}", self.versions));
    }

    /// Edits the code, commits everything and makes that origin's `branch`.
    pub fn push(&mut self, branch: &str) {
        self.edit();
        let repository = &self.repository;
        let mut index = repository.index().unwrap();
        index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
        index.write().unwrap();
        let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
        let author = Signature::new("Test", "test@example.org", &Time::new(0, 0)).unwrap();
        let parent = repository
            .head()
            .ok()
            .map(|head| head.peel_to_commit().unwrap());
        let parents = Vec::from_iter(parent.as_ref());
        let commit = repository.commit(Some("HEAD"), &author, &author, "work", &tree, &parents);
        let name = format!("refs/remotes/origin/{branch}");
        repository
            .reference(&name, commit.unwrap(), true, "")
            .unwrap();
    }

    pub fn tip_of(&self, branch: &str) -> String {
        let name = format!("refs/remotes/origin/{branch}");
        self.repository.refname_to_id(&name).unwrap().to_string()
    }

    pub fn version_here(&self) -> String {
        fs::read_to_string(self.project.join("code.txt")).unwrap()
    }

    pub fn ct(&self, words: &[String], simulation: Arc<dyn Simulation>) -> Output {
        let catcher = Catcher::start(&self.project);
        let ended = catch_unwind(AssertUnwindSafe(|| {
            cluster_tool::run_simulated(words, simulation)
        }));
        Output {
            has_panicked: ended.as_ref().is_err_and(|cause| !cause.is::<Killed>()),
            status: ended.ok(),
            ..catcher.finish()
        }
    }
}

/// Has this process's stdout and stderr go to files for a while.
struct Catcher {
    files: [File; 2],
    originals: [std::os::fd::OwnedFd; 2],
}

impl Catcher {
    fn start(folder: &Path) -> Self {
        let files = [(); 2].map(|()| tempfile::tempfile_in(folder.parent().unwrap()).unwrap());
        let originals = [rustix::stdio::stdout(), rustix::stdio::stderr()]
            .map(|stream| stream.try_clone_to_owned().unwrap());
        dup2_stdout(&files[0]).unwrap();
        dup2_stderr(&files[1]).unwrap();
        Self { files, originals }
    }

    fn finish(self) -> Output {
        dup2_stdout(&self.originals[0]).unwrap();
        dup2_stderr(&self.originals[1]).unwrap();
        let [stdout, stderr] = self.files.map(|mut file| {
            let mut text = String::new();
            file.rewind().unwrap();
            file.read_to_string(&mut text).unwrap();
            text
        });
        Output {
            stdout,
            stderr,
            ..Output::default()
        }
    }
}
