//! The laptop's side of a run: work that origin does not have, and pushing it.

use crate::git::{Git, Repo, secrets_warning};
use crate::model::error::{Error, Result, Warning};
use crate::model::plan::facts::{Commits, Origin};

use crate::model::words::{count, some_of};
use crate::sink::Sink;
use crate::store::ignore;

pub const DEFAULT_MESSAGE: &str = "ct push";

/// What is not committed.
#[derive(Default)]
pub struct Edits {
    /// Tracked files, but for the sbatch files.
    code: Vec<String>,
    has_sbatch_edits: bool,
}

impl Edits {
    pub fn of(git: &Git) -> Self {
        Self {
            code: git.edited_code(),
            has_sbatch_edits: git.has_sbatch_edits(),
        }
    }
}

/// Commits everything and pushes it, with `.ct.toml` and new secrets kept out. Returns what it did, in words.
pub fn push(repo: &Repo, message: &str, sink: &dyn Sink) -> Result<String> {
    let branch = repo.require_branch()?;
    let remote = repo.remote_for(&branch)?;
    ignore::ensure_line(repo, sink)?;
    ignore::refuse_if_tracked(repo)?;
    let secrets = repo.git.new_secrets()?;
    if let Some(warning) = secrets_warning(&secrets) {
        sink.warn(&warning);
    }
    let has_committed = repo.git.commit_all_but(&secrets, message)?;
    repo.git.push(&remote, &branch)?;
    let done = if has_committed {
        "committed and pushed"
    } else {
        "nothing to commit; pushed"
    };
    let head = repo.commit("HEAD");
    let head = head.map(|head| format!("{} {}", head.short(), repo.describe(&head)));
    Ok(format!("{done} {branch} at {}", head.unwrap_or_default()))
}

/// `None` if the user is on the branch that the clusters run.
pub fn other_branch(repo: &Repo, origin: &Origin) -> Option<Warning> {
    let here = match repo.branch() {
        Some(here) if here == origin.branch => return None,
        Some(here) => format!("branch {here}"),
        None => "a detached HEAD".to_owned(),
    };
    Some(Error::warning(format!(
        "you are on {here}, and the clusters run {origin}"
    )))
}

/// `None` unless the user is on origin's branch, and has work on it that origin lacks.
pub fn unpushed(repo: &Repo, origin: &Origin, edits: &Edits) -> Option<Warning> {
    if repo.branch()? != origin.branch {
        return None;
    }
    let mut parts = Vec::new();
    if let Some(head) = repo.commit("HEAD")
        && let Some(ahead @ 1..) = repo.git.commits_between(&origin.commit, &head)
    {
        parts.push(format!("{} not pushed", count(ahead, "commit")));
    }
    if edits.has_sbatch_edits {
        parts.push("uncommitted changes in slurm/".to_owned());
    }
    if parts.is_empty() {
        return None;
    }
    Some(
        Error::warning(format!("{}; clusters see only origin", parts.join(" and ")))
            .hint("run `ct push`, or add --wip to `ct run` for the work tree as it is"),
    )
}

/// `None` unless the user is on origin's branch, and has edited tracked files.
pub fn uncommitted(repo: &Repo, origin: &Origin, edits: &Edits) -> Option<Warning> {
    if repo.branch()? != origin.branch || edits.code.is_empty() {
        return None;
    }
    let message = format!(
        "the jobs will not see your uncommitted edits to {}",
        some_of(&edits.code)
    );
    Some(
        Error::warning(message)
            .hint("--wip runs the work tree as it is, and `ct push` commits and pushes it"),
    )
}
