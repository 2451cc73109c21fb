//! `ct sync --reset`: moves a clone that cannot fast-forward, and keeps what it had.

use super::{Operation, clone};
use crate::model::error::Result;
use crate::model::names::{Host, ObjectId};
use crate::model::plan::facts::Origin;
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// Lists the commits that a reset might set aside. It does not fetch, and so changes nothing.
pub struct RecentCommits<'a> {
    pub path: &'a RemotePath,
    pub origin: &'a Origin,
}

pub struct CloneCommit {
    pub id: ObjectId,
    pub subject: String,
}

impl Operation for RecentCommits<'_> {
    type Answer = Vec<CloneCommit>;

    fn script(&self) -> Script {
        let mut script = start(self.path, self.origin);
        script.line("long_section 900 whole is_whole && section rebase is_not_rebasing || finish");
        script.line("section reset recent_commits");
        script.by_hand(format!(
            "git log --oneline -n 50 {}",
            Word::text(&self.origin.branch)
        ));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Vec<CloneCommit>> {
        clone::check_all(reply, host)?;
        Ok(reply
            .section("reset")?
            .output
            .lines()
            .filter_map(parse_commit)
            .collect())
    }

    fn assumed_answer(&self) -> Vec<CloneCommit> {
        Vec::new()
    }
}

fn parse_commit(line: &str) -> Option<CloneCommit> {
    let (id, subject) = line.split_once(' ')?;
    Some(CloneCommit {
        id: id.parse().ok()?,
        subject: subject.to_owned(),
    })
}

pub struct Reset<'a> {
    pub path: &'a RemotePath,
    pub origin: &'a Origin,
    /// The ref that gets the clone's own commits and edits.
    pub saved_ref: &'a str,
    /// `None` unless the clone is damaged.
    pub rebuilding: Option<Rebuilding<'a>>,
}

/// A new git folder for a damaged one.
pub struct Rebuilding<'a> {
    /// For a clone that has lost its own address for the remote.
    pub url: &'a str,
    /// Where the old git folder goes, relative to the clone.
    pub kept_as: &'a str,
}

impl Operation for Reset<'_> {
    type Answer = ();

    fn script(&self) -> Script {
        let branch = Word::text(&self.origin.branch);
        let saved_ref = Word::text(self.saved_ref);
        let mut script = start(self.path, self.origin).on_stdin();
        script.line("take_turn \"$clone_turn\"");
        if let Some(rebuilding) = &self.rebuilding {
            rebuilding.add_to(&mut script);
        }
        script.line("section rebase is_not_rebasing || finish");
        script.line("prepare");
        script.by_hand(format!("git fetch origin {branch}"));
        script.line(format!(
            "long_section 900 reset reset {saved_ref} || finish"
        ));
        script.by_hand("git commit --allow-empty -am 'Set aside by ct sync --reset'");
        script.by_hand(format!("git update-ref {saved_ref} HEAD"));
        script.by_hand(format!(
            "git checkout -B {branch} {}",
            self.origin.commit.short()
        ));

        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<()> {
        clone::check_all(reply, host)
    }

    fn assumed_answer(&self) {}
}

impl Rebuilding<'_> {
    fn add_to(&self, script: &mut Script) {
        let url = Word::text(self.url);
        let kept_as = Word::text(self.kept_as);
        // The script runs again once the laptop has uploaded the commit.
        script.line(format!(
            "[ -e {kept_as} ] || long_section 3600 cloning new_git_folder {url} || finish"
        ));
        script.by_hand(format!("git clone -n {url} .ct/new"));
        script.line(format!(
            "[ -e {kept_as} ] || long_section 900 reset replace_git_folder {kept_as} || finish"
        ));
        script.by_hand(format!("mv .git {kept_as} && mv .ct/new/.git ."));
        // Any file that differs from the commit is then an edit.
        script.line(r#"long_section 900 fetch obtain && section reset run_git reset -q "$commit" || finish"#);
    }
}

fn start(path: &RemotePath, origin: &Origin) -> Script {
    let mut script = Script::new(Needs::Login, &[clone::LIBRARY, include_str!("reset.sh")]);
    clone::aim(&mut script, &origin.branch, &origin.commit);
    clone::enter(&mut script, path);
    script
}
