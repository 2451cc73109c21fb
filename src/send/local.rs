//! The laptop's side of a run: work that origin does not have, and pushing it.

use super::Dispatch;
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Branch, ObjectId};
use crate::model::units::count;
use crate::store::ignore;
use crate::view::{self, prompt};

pub const DEFAULT_MESSAGE: &str = "ct push";

pub fn current_branch(repo: &Repo) -> Result<Branch, Error> {
    repo.branch().ok_or_else(|| {
        Error::new(ErrorKind::Git, "HEAD is not on a branch")
            .hint("switch to one: `git switch BRANCH`")
    })
}

/// Commits everything and pushes it, with `.ct.toml` kept out.
pub fn push(repo: &Repo, message: &str) -> Result<(), Error> {
    let branch = current_branch(repo)?;
    if ignore::restore_line(repo)? {
        view::note("added .ct.toml to .gitignore");
    }
    ignore::refuse_if_tracked(repo)?;
    let has_committed = repo.git.commit_all(message)?;
    repo.git.push(&branch)?;
    let commit = repo
        .origin_commit(&branch)
        .ok()
        .or_else(|| repo.commit("HEAD"));
    let done = if has_committed {
        "committed and pushed"
    } else {
        "nothing to commit; pushed"
    };
    view::note(format!(
        "{done} {branch} at {}",
        commit.as_ref().map_or("", |commit| commit.short())
    ));
    Ok(())
}

/// Warns of local work on `branch` that origin's `commit` lacks, and returns whether there is any.
pub fn warn_of_unpushed(repo: &Repo, branch: &Branch, commit: &ObjectId) -> bool {
    if repo.branch().as_ref() != Some(branch) {
        return false;
    }
    let ahead = repo
        .commit("HEAD")
        .and_then(|head| repo.git.commits_between(commit, &head))
        .unwrap_or(0);
    let unpushed = [
        (ahead > 0).then(|| format!("{} not pushed", count(ahead, "commit"))),
        repo.git
            .has_sbatch_edits()
            .then(|| "uncommitted changes in slurm/".to_owned()),
    ];
    let unpushed: Vec<_> = unpushed.into_iter().flatten().collect();
    if !unpushed.is_empty() {
        view::warn(format!(
            "{}; clusters see only origin",
            unpushed.join(" and ")
        ));
    }
    !unpushed.is_empty()
}

impl Dispatch<'_> {
    /// Warns of local work that the clusters will not see, and unless `only_warns` offers to push it.
    pub fn mind_local_work(&mut self, only_warns: bool) -> Result<(), Error> {
        let (repo, branch) = (&self.records.project.repo, &self.branch);
        if repo.branch().as_ref() != Some(branch) {
            let here = repo.branch().map_or("a detached HEAD".to_owned(), |here| {
                format!("branch {here}")
            });
            view::warn(format!(
                "you are on {here}, and the clusters run origin/{branch}"
            ));
        }
        if warn_of_unpushed(repo, branch, &self.commit)
            && !only_warns
            && prompt::confirm("Commit and push everything first?", true)?
        {
            push(repo, DEFAULT_MESSAGE)?;
            self.commit = repo.origin_commit(branch)?;
        }
        Ok(())
    }
}
