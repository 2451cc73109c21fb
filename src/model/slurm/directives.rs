//! The few `#SBATCH` directives that ct must know before sbatch reads them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::options::{self, Recognised, recognise};
use crate::model::slurm::job_id::Tasks;
use crate::model::slurm::log_pattern::{log_folders, needs_job_id};
use crate::model::slurm::sbatch_option::SbatchOption;

/// Slurm's default `max_script_size`.
pub const LARGEST_SCRIPT: usize = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Directives {
    pub name: Option<String>,
    pub output: Option<String>,
    pub error: Option<String>,
    pub chdir: Option<String>,
    pub array: Option<Tasks>,
    pub dependency: Option<String>,
    pub export: Option<String>,
    pub time: Option<String>,
    pub clusters: Option<String>,
    /// `--mem`, `--mem-per-cpu` or `--mem-per-gpu`, of which sbatch takes only one.
    #[serde(rename = "memory_share")]
    pub memory: Option<SbatchOption>,
    /// As a GRES, whichever option asks for them.
    #[serde(skip)]
    pub gpus: Option<String>,
    pub holds: bool,
    pub waits: bool,
    /// Set only for a job that continues, whose timer the login files may then displace.
    pub reads_login_files: bool,
    pub flaw: Option<Flaw>,
}

/// Something in a file for which sbatch is bound to refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    ByteOrderMark,
    WindowsLineEnds,
    NoInterpreter,
}

impl Flaw {
    fn of(script: &str) -> Option<Self> {
        if script.starts_with('\u{feff}') {
            Some(Self::ByteOrderMark)
        } else if script.contains("\r\n") {
            Some(Self::WindowsLineEnds)
        } else if !script.starts_with("#!") {
            Some(Self::NoInterpreter)
        } else {
            None
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::ByteOrderMark => {
                "the file starts with a byte order mark: save it as UTF-8 without one"
            }
            Self::WindowsLineEnds => {
                "the file has Windows line ends (CRLF): save it with LF, for example with dos2unix"
            }
            Self::NoInterpreter => "make #!/bin/bash the file's first line",
        }
    }
}

/// The lines that sbatch scans: those before the first command.
pub fn header(script: &str) -> impl Iterator<Item = &str> {
    script
        .split('\n')
        .take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'))
}

/// Slurm takes `--export=none` too.
fn with_keyword_in_capitals(list: String) -> String {
    let first = list.split(',').next().unwrap_or("").to_ascii_uppercase();
    if !["ALL", "NONE", "NIL"].contains(&first.as_str()) {
        return list;
    }
    format!("{first}{}", &list[first.len()..])
}

impl Directives {
    /// Slurm cannot join such a dependency with another.
    pub fn depends_on_any_of(&self) -> bool {
        self.dependency
            .as_ref()
            .is_some_and(|own| own.contains('?'))
    }

    /// Later words win, and so the command line's `overrides` win over the script.
    pub fn read(script: &str, overrides: &[SbatchOption]) -> Self {
        let mut words = options::words(script, overrides).into_iter();
        let mut found = Self {
            flaw: Flaw::of(script),
            ..Self::default()
        };
        while let Some(word) = words.next() {
            let Some(Recognised {
                name: option,
                value: attached,
            }) = recognise(&word)
            else {
                continue;
            };
            let mut value = || attached.map(str::to_owned).or_else(|| words.next());
            match option {
                "job-name" => found.name = value(),
                "output" => found.output = value(),
                "error" => found.error = value(),
                "chdir" => found.chdir = value(),
                "array" => found.array = value().and_then(|tasks| tasks.parse().ok()),
                "dependency" => found.dependency = value(),
                "export" => found.export = value().map(with_keyword_in_capitals),
                "time" => found.time = value(),
                "clusters" => found.clusters = value(),
                "mem" | "mem-per-cpu" | "mem-per-gpu" => {
                    found.memory = value().map(|size| SbatchOption::long(option, size))
                }
                "gres" => found.gpus = value().filter(|gres| gres.contains("gpu")).or(found.gpus),
                "gpus" | "gpus-per-node" | "gpus-per-task" => {
                    found.gpus = value().map(|count| format!("gpu:{count}"))
                }
                "hold" => found.holds = true,
                "wait" => found.waits = true,
                _ => {}
            }
        }
        found
    }

    /// The file name patterns of `--output` and `--error`, each once.
    pub fn log_patterns(&self) -> impl Iterator<Item = &str> {
        self.output
            .iter()
            .chain(&self.error)
            .map(String::as_str)
            .dedup()
    }

    /// Whether a log folder is named after the job's id, so that the job must wait for it to be made.
    pub fn needs_hold(&self) -> bool {
        let mut folders = self.log_patterns().flat_map(|pattern| {
            log_folders(
                pattern,
                self.name.as_deref().unwrap_or(""),
                self.array.as_ref(),
            )
        });
        !self.holds && folders.any(|folder| needs_job_id(&folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_is_found_however_it_is_spelt() {
        for (lines, expected) in [
            ("#SBATCH -o a", Some("a")),
            ("#SBATCH -oa", Some("a")),
            ("#SBATCH --out a # note", Some("a")),
            ("#SBATCH -N 2 --output='a b'", Some("a b")),
            ("#SBATCH -o a\n\n# note\n#SBATCH -o b", Some("b")),
            ("#SBATCH --open-mode=append --overcommit", None),
            (" #SBATCH -o a", None),
            ("##SBATCH -o a", None),
            ("ls\n#SBATCH -o a", None),
        ] {
            let found = Directives::read(&format!("#!/bin/sh\n{lines}\n"), &[]);
            assert_eq!(found.output.as_deref(), expected, "{lines}");
        }
    }

    #[test]
    fn the_command_line_wins() {
        let script = "#!/bin/sh\n#SBATCH -a 1-9 --wait-all-nodes=1\n";
        let found = Directives::read(script, &[SbatchOption::long("array", "3")]);
        assert_eq!(found.array, "3".parse().ok());
        assert!(!found.waits);
    }
}
