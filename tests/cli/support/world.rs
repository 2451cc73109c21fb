//! A laptop, its hosts and a pushed project, all in one temporary folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tempfile::TempDir;

use super::Outcome;
use super::terminal::Terminal;
use super::times;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

const PROJECT: &str = "laptop/demo/.ct.toml";

/// So that commits have the same ids in every run, and ages of one width until 2047.
const COMMIT_DATE: &str = "2020-01-01T00:00:00Z";

/// All of the lab's accounts are one user to Slurm, so a test of whole queues runs alone.
static LAB: RwLock<()> = RwLock::new(());

enum Turn {
    StandIn,
    Shared {
        _guard: RwLockReadGuard<'static, ()>,
    },
    Alone {
        _guard: RwLockWriteGuard<'static, ()>,
    },
}

pub struct World {
    pub root: PathBuf,
    hosts: Vec<String>,
    env: Mutex<Vec<(String, String)>>,
    _folder: TempDir,
    turn: Turn,
}

fn lab_folder() -> PathBuf {
    std::env::var_os("CT_LAB")
        .expect("this test needs real Slurm: run tests/run")
        .into()
}

impl World {
    /// hpc1, gpu1 and ws behind the stand-in, and a project on which `ct init` has not run.
    pub fn bare() -> Self {
        Self::with_commit_date(COMMIT_DATE)
    }

    /// Like [`Self::new`], with the commit ids that the `formats` samples name.
    pub fn of_the_samples() -> Self {
        Self::with_commit_date("2026-01-01T00:00:00Z").set_up()
    }

    fn with_commit_date(date: &str) -> Self {
        let world = Self::in_folder(tempfile::tempdir().unwrap(), "hpc1 gpu1", Turn::StandIn);
        let (root, path) = (world.root.display(), std::env::var("PATH").unwrap());
        fs::create_dir(world.path("stand_in")).unwrap();
        let links = [
            "sbatch", "squeue", "sacct", "sinfo", "scontrol", "scancel", "sstat",
        ]
        .map(|name| ("cli/stand_in/slurm", name));
        for (file, name) in links.into_iter().chain([
            ("cli/stand_in/answer_name", "answer_name"),
            ("lab/enter", "enter"),
        ]) {
            symlink(
                Path::new(TESTS).join(file),
                world.path(&format!("stand_in/{name}")),
            )
            .unwrap();
        }
        for host in ["hpc1", "gpu1", "ws"] {
            let path = format!("PATH='{root}/{host}/bin:{root}/stand_in:{path}'");
            world.write(
                &format!("{host}/.lab"),
                format!("SHELL=/bin/bash\n{path}\n"),
            );
            world.write(&format!("{host}/.profile"), format!("export {path}\n"));
            world.append("laptop/.ssh/config", &format!("Host {host}\n"));
        }
        world.write(
            "laptop/.gitconfig",
            "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n",
        );
        world
            .set("CT_SSH", &format!("{TESTS}/cli/stand_in/ssh"))
            .set("PATH", &format!("{root}/laptop/bin:{path}"));
        world.start_project(date);
        world
    }

    pub fn new() -> Self {
        Self::bare().set_up()
    }

    /// Its clusters answer as the captured ones did three hours ago.
    pub fn busy() -> Self {
        let world = Self::new();
        world
            .replay("hpc1", "captured/hpc1")
            .replay("gpu1", "captured/gpu1");
        world
    }

    /// These hosts of `tests/lab/person`, set up.
    pub fn lab(hosts: &str) -> Self {
        Self::in_lab(
            hosts,
            Turn::Shared {
                _guard: LAB.read().unwrap_or_else(|poison| poison.into_inner()),
            },
        )
        .set_up()
    }

    pub fn lab_alone(hosts: &str) -> Self {
        Self::in_lab(
            hosts,
            Turn::Alone {
                _guard: LAB.write().unwrap_or_else(|poison| poison.into_inner()),
            },
        )
        .set_up()
    }

    fn in_lab(hosts: &str, turn: Turn) -> Self {
        let lab = lab_folder();
        let world = Self::in_folder(tempfile::tempdir_in(&lab).unwrap(), hosts, turn);
        Outcome::from(
            Command::new(format!("{TESTS}/lab/person"))
                .arg(&world.root)
                .output()
                .unwrap(),
        )
        .ok();
        world.set(
            "PATH",
            &format!(
                "{}/laptop/bin:{lab}/tools:{lab}/system",
                world.root.display(),
                lab = lab.display()
            ),
        );
        world.start_project(COMMIT_DATE);
        world
    }

    fn in_folder(folder: TempDir, hosts: &str, turn: Turn) -> Self {
        let (root, hosts) = (
            folder.path().canonicalize().unwrap(),
            hosts.split(' ').map(String::from).collect(),
        );
        fs::create_dir_all(root.join("laptop/demo")).unwrap();
        fs::create_dir_all(root.join("laptop/bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_ct"), root.join("laptop/bin/ct")).unwrap();
        let home = root.join("laptop").display().to_string();
        let env = [
            ("HOME", home.as_str()),
            ("LANG", "C.UTF-8"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        Self {
            env: Mutex::new(env.map(|(name, value)| (name.into(), value.into())).into()),
            root,
            hosts,
            _folder: folder,
            turn,
        }
    }

    fn start_project(&self, commit_date: &str) {
        self.set("GIT_AUTHOR_DATE", commit_date)
            .set("GIT_COMMITTER_DATE", commit_date);
        for host in &self.hosts {
            self.job(&format!("{host}/train"), "echo trained");
        }
        self.write("laptop/demo/code.txt", "one\n");
        self.sh("git init -q --bare ../../origin.git && git init -q && git remote add origin \"$(cd ../../origin.git && pwd)\"").ok();
        self.push();
    }

    pub fn set_up(self) -> Self {
        self.ct(&format!(
            "init . -y --clusters {} --workstations ws",
            self.hosts.join(",")
        ))
        .ok();
        self.push();
        self
    }

    pub fn set(&self, name: &str, value: &str) -> &Self {
        self.env
            .lock()
            .unwrap()
            .push((name.to_owned(), value.to_owned()));
        self
    }

    /// Paths start at the world's root: `laptop/demo/...`, `hpc1/demo/...`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).unwrap_or_default()).into_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn append(&self, path: &str, text: &str) -> &Self {
        self.write(path, self.read(path) + text)
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.path(path)).unwrap();
        self
    }

    pub fn fixture(name: &str) -> String {
        fs::read_to_string(format!("{TESTS}/fixtures/{name}")).unwrap()
    }

    /// Has the stand-in on `host` answer with the fixtures `SET-NAME`, such as `captured/hpc1-sinfo`,
    /// as if they had been recorded three hours ago.
    pub fn replay(&self, host: &str, set: &str) -> &Self {
        let files = glob::glob(&format!("{TESTS}/fixtures/{set}-*"))
            .unwrap()
            .flatten()
            .collect::<Vec<_>>();
        assert!(!files.is_empty(), "there are no fixtures {set}");
        let answers: Vec<_> = files
            .iter()
            .map(|file| fs::read_to_string(file).unwrap())
            .collect();
        let shift = times::shift_for(&answers);
        for (file, answer) in files.iter().zip(&answers) {
            let name = file
                .to_str()
                .unwrap()
                .rsplit_once(&format!("{set}-"))
                .unwrap()
                .1;
            self.write(
                &format!("{host}/replay/{name}"),
                times::shifted(answer, shift),
            );
        }
        self
    }

    /// Has the stand-in on `host` answer `squeue` with these recorded rows, three hours old too.
    pub fn replay_my_queue(&self, host: &str, rows: String) -> &Self {
        let shift = times::shift_for(std::slice::from_ref(&rows));
        self.write(
            &format!("{host}/replay/squeue-mine"),
            times::shifted(&rows, shift),
        )
    }

    /// Puts a site's script in front of `program`. In it, `real` runs the program itself.
    pub fn wrap(&self, host: &str, program: &str, body: &str) -> &Self {
        let path = format!("{host}/bin/{program}");
        // Written by a child, since a file that this process had open for writing could be too busy to run.
        let script = format!(
            "#!/bin/sh\nreal() {{ PATH=${{PATH##*/{host}/bin:}} {program} \"$@\"; }}\n{body}\n"
        );
        self.write(&format!("{path}.new"), script);
        Outcome::from(
            Command::new("cp")
                .arg(self.path(&format!("{path}.new")))
                .arg(self.path(&path))
                .output()
                .unwrap(),
        )
        .ok();
        fs::set_permissions(self.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Adds lines to the top of `.ct.toml`.
    pub fn setting(&self, lines: &str) -> &Self {
        self.write(PROJECT, format!("{lines}\n{}", self.read(PROJECT)))
    }

    pub fn target_setting(&self, host: &str, lines: &str) -> &Self {
        let header = format!("[targets.{host}]\n");
        self.write(
            PROJECT,
            self.read(PROJECT)
                .replace(&header, &format!("{header}{lines}\n")),
        )
    }

    /// Runs `ct ARGS`, and kills it once sbatch on hpc1 has taken a job whose words match `pattern`.
    pub fn killed_at(&self, pattern: &str, args: &str) -> &Self {
        let killer = format!(
            r#"real "$@"; case $* in *--test-only*) ;; {pattern}) kill -9 "$(cat ~/../pid)"; sleep 1;; esac"#
        );
        self.wrap("hpc1", "sbatch", &killer);
        self.sh(&format!("echo $$ >../../pid; exec ct {args}"))
            .exits(-1);
        self.remove("hpc1/bin/sbatch")
    }

    /// Writes `slurm/NAME.sbatch`.
    pub fn job(&self, name: &str, body: &str) -> &Self {
        self.write(
            &format!("laptop/demo/slurm/{name}.sbatch"),
            format!("#!/bin/bash\n{body}\n"),
        )
    }

    pub fn push(&self) -> &Self {
        self.sh(
            "git add -A && git commit -q --allow-empty -m work && git push -qu $(git remote) HEAD",
        )
        .ok();
        self
    }

    /// A shell line in the project on the laptop.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .current_dir(self.path("laptop/demo"))
            .stdin(Stdio::null());
        command.env_clear().envs(self.env.lock().unwrap().clone());
        command
    }

    pub fn sh(&self, line: &str) -> Outcome {
        self.command(line).output().unwrap().into()
    }

    pub fn ct(&self, args: &str) -> Outcome {
        self.sh(&format!("ct {args}"))
    }

    /// In the background, with its output in `laptop/out` and `laptop/err`.
    pub fn spawn(&self, args: &str) -> Child {
        self.command(&format!("exec ct {args} >../out 2>../err"))
            .spawn()
            .unwrap()
    }

    pub fn terminal(&self, args: &str) -> Terminal {
        Terminal::start(self.command(&format!("exec ct {args}")))
    }

    /// A shell line in the clone on `host`, without ct or ssh, and past any wrapper.
    pub fn on(&self, host: &str, line: &str) -> Outcome {
        let tools = match self.turn {
            Turn::StandIn => "$PATH".to_owned(),
            _ => format!(
                "{0}/slurm:{0}/system; export LD_LIBRARY_PATH=$(cat {0}/libraries)",
                lab_folder().display()
            ),
        };
        self.sh(&format!(
            "cd ../../{host}; kept=$PATH; . ./.lab; export SLURM_CONF; PATH=$kept; PATH={tools}; cd demo; {line}"
        ))
    }

    /// Runs `ct run ARGS -y`, and returns the one reference.
    #[track_caller]
    pub fn submit(&self, args: &str) -> String {
        let [reference] = self
            .ct(&format!("run -y {args}"))
            .ok()
            .lines()
            .try_into()
            .unwrap();
        reference
    }

    /// The files that the stand-in's sbatch on `host` was given, in order.
    pub fn submitted(&self, host: &str) -> String {
        let calls = self.read(&format!("{host}/calls"));
        let files = calls
            .lines()
            .filter(|line| line.starts_with("sbatch"))
            .filter_map(|line| line.split_once(&format!("/slurm/{host}/")));
        files
            .map(|(_, file)| file.replace(".sbatch", ""))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// `squeue -o FORMAT` for this world's jobs on `host`, ended ones included, sorted.
    pub fn queue(&self, host: &str, format: &str) -> Vec<String> {
        let rows = self
            .on(host, &format!("squeue -h -t all -o '%Z {format}'"))
            .ok()
            .lines();
        let own = rows
            .iter()
            .filter(|row| row.starts_with(self.path(host).to_str().unwrap()));
        let mut rows: Vec<_> = own
            .map(|row| row.split_once(' ').unwrap().1.to_owned())
            .collect();
        rows.sort();
        rows
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !matches!(self.turn, Turn::StandIn) {
            let own = format!(
                "squeue -h -o '%F %Z' | grep ' {}/' | cut -d' ' -f1 | sort -u | xargs -r scancel",
                self.root.display()
            );
            for host in ["hpc1", "gpu1"] {
                self.on(host, &own);
            }
            self.ct("login --close");
            if self.path("desktop/demo").exists() {
                self.desktop("login --close");
            }
        }
    }
}
