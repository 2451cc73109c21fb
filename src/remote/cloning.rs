//! `ct init`: finds a project's clone on a cluster, or makes one.

use super::shell::{self, Style};
use super::{Operation, clone};
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// What a clone is made from, and is known by.
pub struct Upstream {
    pub url: String,
    pub branch: Branch,
    pub first_commit: ObjectId,
}

/// The first of `candidates` that is a clone of the project.
pub struct FindClone<'a> {
    pub upstream: &'a Upstream,
    pub candidates: &'a [RemotePath],
    /// A clone that has a journal for a project of this name comes before them.
    pub project: Option<&'a str>,
}

pub struct FoundClone {
    pub path: RemotePath,
    /// Why git cannot work in it.
    pub flaw: Option<Error>,
}

impl Operation for FindClone<'_> {
    type Answer = Option<FoundClone>;

    fn script(&self) -> Script {
        let mut script = start(self.upstream);
        script.line("[ ! -L ~/.ct/cloning ] || take_cloning_turn");
        if let Some(name) = self.project {
            let field = Word::text(format!(r#""project":{}"#, serde_json::json!(name)));
            script.line(format!("section in_journals clones_in_journals {field}"));
        }
        for path in self.candidates {
            let folder = shell::folder(path, Style::Script);
            script.line(format!("section candidate place_of_clone {folder} && {{ section usable is_usable {folder}; finish; }}"));
            script.by_hand(format!(
                "git -C {} config remote.origin.url",
                shell::folder(path, Style::ByHand)
            ));
        }
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Option<FoundClone>> {
        if let Some(turn) = reply.find("turn") {
            clone::check(turn, host)?;
        }
        let in_journals = Vec::from_iter(reply.output("in_journals").unwrap_or("").lines());
        for (section, path) in reply.all("candidate").zip(self.candidates) {
            let is_in_use =
                in_journals.is_empty() || in_journals.contains(&section.output.trim_end());
            if section.succeeded() && is_in_use {
                let flaw = clone::check(reply.section("usable")?, host).err();
                return Ok(Some(FoundClone {
                    path: path.clone(),
                    flaw,
                }));
            }
        }
        let path = in_journals.iter().find_map(|path| path.parse().ok());
        Ok(path.map(|path| FoundClone { path, flaw: None }))
    }

    fn assumed_answer(&self) -> Option<FoundClone> {
        None
    }
}

pub struct MakeClone<'a> {
    pub upstream: &'a Upstream,
    pub path: &'a RemotePath,
}

/// A clone of an origin that the cluster cannot read starts with no commit.
#[derive(PartialEq)]
pub enum Made {
    Whole,
    Empty,
}

impl Operation for MakeClone<'_> {
    type Answer = Made;

    fn script(&self) -> Script {
        let mut script = start(self.upstream);
        script.line("take_cloning_turn");
        script.line(format!(
            "long_section 3600 cloning make_clone {}",
            shell::folder(self.path, Style::Script)
        ));
        script.by_hand(format!(
            "git clone -b {} {} {}",
            Word::text(&self.upstream.branch),
            Word::text(&self.upstream.url),
            shell::folder(self.path, Style::ByHand)
        ));
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Made> {
        clone::check(reply.section("turn")?, host)?;
        let section = reply.section("cloning")?;
        clone::check(section, host)?;
        Ok(if section.output.trim() == "empty" {
            Made::Empty
        } else {
            Made::Whole
        })
    }

    fn assumed_answer(&self) -> Made {
        Made::Whole
    }
}

fn start(upstream: &Upstream) -> Script {
    let mut script = Script::new(Needs::Login, &[clone::LIBRARY, include_str!("cloning.sh")]);
    script.set("url", &upstream.url);
    script.set("branch", &upstream.branch);
    script.set("commit", &upstream.first_commit);

    script
}
