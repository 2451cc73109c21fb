//! Commits that come from the laptop: what a script says that it lacks, and the pack that answers it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Operation, clone};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host, ObjectId, RepoPath, Sha256};
use crate::model::plan::facts::KnownCommits;
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// An operation that needs a commit in the clone, and the ways by which it may come.
pub struct Supplied<'a, O> {
    pub operation: &'a O,
    pub may_fetch: bool,
    /// The script may stop to ask for what it lacks. It does so before it changes the work tree or sends a job.
    pub may_want: bool,
}

pub enum Supply<T> {
    Done(T),
    Lacks(Lack),
}

pub struct Lack {
    pub wants: BTreeSet<Want>,
    /// Of the repository that would take the commits.
    pub known_commits: KnownCommits,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    Commit,
    Submodule {
        commit: ObjectId,
        path: RepoPath,
    },
    /// With the cluster's folder for such objects.
    LfsObject {
        id: Sha256,
        folder: String,
    },
}

impl<O: Operation> Operation for Supplied<'_, O> {
    type Answer = Supply<O::Answer>;

    fn script(&self) -> Script {
        let mut script = self.operation.script();
        let word = |is_so| if is_so { "yes" } else { "" };
        script.set_first("may_fetch", word(self.may_fetch));
        script.set_first("may_want", word(self.may_want));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Self::Answer> {
        match lack(reply, host) {
            Some(lack) if self.may_want => Ok(Supply::Lacks(lack)),
            _ => self.operation.parse(reply, host).map(Supply::Done),
        }
    }

    fn parse_cut(&self, reply: &Reply, host: &Host, cause: Error) -> Result<Self::Answer> {
        self.operation
            .parse_cut(reply, host, cause)
            .map(Supply::Done)
    }

    fn assumed_answer(&self) -> Self::Answer {
        Supply::Done(self.operation.assumed_answer())
    }
}

/// `None` also if a fetch failed for a cause that the laptop cannot help, such as a full disk.
fn lack(reply: &Reply, host: &Host) -> Option<Lack> {
    let last = reply
        .sections
        .last()
        .filter(|section| !section.succeeded())?;
    let is_beyond_help =
        clone::check(last, host).is_err_and(|error| error.kind != ErrorKind::Origin);
    if is_beyond_help || !matches!(last.kind(), "fetch" | "submodules") {
        return None;
    }
    Some(Lack {
        wants: last.output.lines().filter_map(parse_want).collect(),
        known_commits: parse_known_commits(&last.output),
    })
}

fn parse_want(line: &str) -> Option<Want> {
    let words = line.strip_prefix("want ")?.splitn(3, ' ').collect_vec();
    Some(match words[..] {
        ["commit"] => Want::Commit,
        ["submodule", commit, path] => Want::Submodule {
            commit: commit.parse().ok()?,
            path: path.parse().ok()?,
        },
        ["lfs", id, folder] => Want::LfsObject {
            id: id.parse().ok()?,
            folder: folder.to_owned(),
        },
        _ => return None,
    })
}

pub(super) fn parse_known_commits(text: &str) -> KnownCommits {
    let ids_after = |word| {
        text.lines()
            .filter_map(|line| line.strip_prefix(word)?.parse().ok())
            .collect()
    };
    KnownCommits {
        tips: ids_after("tip "),
        boundaries: ids_after("boundary "),
    }
}

/// Takes a pack as its input.
pub struct ReceivePack<'a> {
    pub clone: &'a RemotePath,
    pub commit: &'a ObjectId,
    pub kind: PackKind<'a>,
    /// The commits in the pack that come without their parents.
    pub boundaries: &'a [ObjectId],
}

pub enum PackKind<'a> {
    TipOf(&'a Branch),
    /// With its ref.
    Snapshot(String),
    Submodule,
}

impl Operation for ReceivePack<'_> {
    type Answer = ();

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY])
            .with_input()
            .keeping_session();
        script.set("commit", self.commit);
        clone::enter(&mut script, self.clone);
        let reference = match &self.kind {
            PackKind::TipOf(branch) => {
                script.set("branch", branch);
                Word::code("\"refs/remotes/$(remote_name)/$branch\"")
            }
            PackKind::Snapshot(reference) => Word::text(reference),
            PackKind::Submodule => {
                script.line(
                    "section pack enter_submodule_store && cd \"$submodule_store\" || finish",
                );
                Word::text(format!("refs/heads/carried/{}", self.commit))
            }
        };
        script.line(format!(
            "long_section 60000 pack receive_pack {reference} {}",
            words(self.boundaries)
        ));
        script.by_hand(format!(
            "git index-pack --stdin --fix-thin  # {}, packed on this computer",
            self.commit.short()
        ));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<()> {
        if reply
            .all("pack")
            .any(|section| section.stderr.contains("has a gap"))
        {
            let message = "your clone here is shallow, and lacks commits that the cluster's needs";
            return Err(
                Error::new(ErrorKind::Git, message).hint("get them: `git fetch --unshallow`")
            );
        }
        clone::check_all(reply, host)
    }

    fn assumed_answer(&self) {}
}
