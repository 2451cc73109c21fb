//! Names that are checked once, so that none can later be read as an option or a command.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::Digest as _;

use super::error::{Error, ErrorKind};
use super::stored_as_text;
use super::words::some_of;

macro_rules! checked_name {
    ($(#[$doc:meta])* $type:ident, $what:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let is_valid: fn(&str) -> bool = $is_valid;
                if text.is_empty() || text.starts_with('-') || !is_valid(text) {
                    return Err(Error::usage(format!("{text:?} is not {}", $what)));
                }
                Ok(Self(text.to_owned()))
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str(self.as_str())
            }
        }

        stored_as_text!($type);
    };
}

fn is_plain(text: &str) -> bool {
    !text.starts_with('.')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "._-@+".contains(c))
}

fn is_hex(text: &str) -> bool {
    text.bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

checked_name!(
    /// An alias from the ssh config.
    Host, "a host name", is_plain
);
checked_name!(
    /// A cluster as Slurm's `-M` names it. One host may reach several.
    SlurmCluster, "a Slurm cluster name", is_plain
);
checked_name!(
    /// Names one attempt to submit one job, and its receipt on the cluster.
    Token, "a token", is_plain
);
checked_name!(
    /// A git commit or blob, in a SHA-1 or SHA-256 repository. The Python ct stored short ones.
    ObjectId, "a git object id", |text| (4..=64).contains(&text.len()) && is_hex(text)
);
checked_name!(
    /// The SHA-256 of a committed file's content.
    Sha256, "a SHA-256", |text| text.len() == 64 && is_hex(text)
);
checked_name!(
    /// What the laptop's repository calls the git remote.
    RemoteName,
    "the name of a git remote",
    |text| text != "." && !text.contains(char::is_whitespace)
);
checked_name!(
    /// A git branch.
    Branch, "a branch name", |text| {
        let forbidden = |c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c);
        !text.contains(forbidden) && !text.contains("..") && !text.contains("@{")
    }
);
checked_name!(
    /// A path from the top of the repository that stays inside it.
    RepoPath, "a path inside the repository", |text| {
        !text.contains('\0') && text.split('/').all(|part| !matches!(part, "" | "." | ".."))
    }
);

checked_name!(
    /// What `--as` calls a run.
    RunName, "a name for a run, which has letters, digits, - and _ and is not `last`", |text| {
        let is_allowed = |c: char| c.is_alphanumeric() || "._-".contains(c);
        text != "last" && text.len() <= 100 && text.chars().all(is_allowed)
    }
);

checked_name!(
    /// The text that stands before a metric's numbers in a log.
    MetricLabel, "a label, such as val_loss", |text| !text.contains(char::is_control) && text.trim() == text
);

/// An sbatch file as the ledger knows it: the same path on another host is another file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileKey {
    pub host: Host,
    pub path: RepoPath,
}

/// For a name that each of `paths` answers to.
pub fn ambiguous_name<'a>(name: &str, paths: impl Iterator<Item = &'a RepoPath>) -> Error {
    Error::new(
        ErrorKind::NoFile,
        format!("more than one file is called {name}"),
    )
    .hint(format!("write one of {}", some_of(paths)))
}

impl Token {
    pub fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }

    pub fn from_digest(digest: &Sha256) -> Self {
        Self(format!("{:.16}", digest.as_str()))
    }
}

impl ObjectId {
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl Sha256 {
    pub fn short(&self) -> &str {
        &self.0[..7]
    }

    pub fn of(content: &[u8]) -> Self {
        let nibbles = sha2::Sha256::digest(content)
            .into_iter()
            .flat_map(|b| [b >> 4, b & 15]);
        Self(
            nibbles
                .filter_map(|nibble| char::from_digit(nibble.into(), 16))
                .collect(),
        )
    }
}

impl Default for Branch {
    fn default() -> Self {
        Self("main".to_owned())
    }
}

impl Default for RemoteName {
    fn default() -> Self {
        Self("origin".to_owned())
    }
}

impl RepoPath {
    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }

    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Empty if it has none.
    pub fn extension(&self) -> &str {
        self.file_name()
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension)
    }

    pub fn without_extension(&self) -> &str {
        match self.extension() {
            "" => &self.0,
            extension => &self.0[..self.0.len() - extension.len() - 1],
        }
    }

    /// The `HOST` of `slurm/HOST/...`.
    pub fn cluster_folder(&self) -> Option<Host> {
        self.0
            .strip_prefix("slurm/")?
            .split_once('/')?
            .0
            .parse()
            .ok()
    }

    /// The path from a cluster's folder or from `slurm/`, for a file that is there.
    pub fn within_slurm(&self) -> &str {
        match self.0.strip_prefix("slurm/") {
            Some(rest) => rest.split_once('/').map_or(rest, |(_host, rest)| rest),
            None => &self.0,
        }
    }

    /// What the script is called on any cluster: `train` for `slurm/hpc1/train.sbatch`.
    pub fn script_name(&self) -> &str {
        let folder_length = self.0.len() - self.within_slurm().len();
        &self.without_extension()[folder_length..]
    }

    /// Whether `typed` is the whole path or its last parts, with or without its extension.
    pub fn answers_to(&self, typed: &str) -> bool {
        let typed = typed.trim_start_matches("./");
        [self.as_str(), self.without_extension()]
            .into_iter()
            .filter_map(|path| path.strip_suffix(typed))
            .any(|rest| rest.is_empty() || rest.ends_with('/'))
    }

    /// Where a symbolic link at this path leads, unless that is out of the repository.
    pub fn follow_link(&self, target: &str) -> Option<Self> {
        let mut parts: Vec<&str> = self.0.split('/').collect();
        parts.pop();
        for part in target.split('/') {
            match part {
                "" => return None,
                "." => {}
                ".." => drop(parts.pop()?),
                name => parts.push(name),
            }
        }
        parts.join("/").parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_be_an_option_or_a_command() {
        for text in [
            "",
            "-oProxyCommand=x",
            "a b",
            "a;b",
            "$(x)",
            "a:b",
            "../x",
            "a\nb",
        ] {
            assert!(text.parse::<Host>().is_err(), "{text:?}");
        }
        for text in ["-f", "a..b", "a b", "a:b", "x@{1}"] {
            assert!(text.parse::<Branch>().is_err(), "{text:?}");
        }
        for text in ["me/try", "it's", "a;b", "größe"] {
            assert!(text.parse::<Branch>().is_ok(), "{text:?}");
        }
    }

    #[test]
    fn a_file_answers_to_its_last_parts() {
        let path: RepoPath = "slurm/hpc1/exp/train.sbatch".parse().unwrap();
        for typed in [
            "train",
            "train.sbatch",
            "exp/train",
            "./slurm/hpc1/exp/train.sbatch",
        ] {
            assert!(path.answers_to(typed), "{typed}");
        }
        for typed in ["rain", "", "hpc1/train", ".sbatch"] {
            assert!(!path.answers_to(typed), "{typed}");
        }
    }

    #[test]
    fn links_may_not_leave_the_repository() {
        let link: RepoPath = "slurm/hpc1/a.sbatch".parse().unwrap();
        let follow = |target| link.follow_link(target).map(|path| path.to_string());
        assert_eq!(
            follow("../all/a.sbatch").as_deref(),
            Some("slurm/all/a.sbatch")
        );
        assert_eq!(follow("../../../a"), None);
        assert_eq!(follow("/etc/a"), None);
    }

    #[test]
    fn sha256_is_what_sha256sum_prints() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Sha256::of(b"abc").as_str(), expected);
    }
}
