//! The first call of a run: it looks at the clone and the queue, and moves nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::commit_upload::parse_known_commits;
use super::journal::{self, JournalQuery};
use super::queue::{self, Filter};
use super::{Operation, clone, slurm};
use crate::model::error::Result;
use crate::model::journal::bookmark::JournalAnswer;
use crate::model::names::{Host, SlurmCluster, Token};
use crate::model::plan::facts::{KnownCommits, Origin, Position, Survey};
use crate::model::remote_path::RemotePath;
use crate::model::run::pin::Pin;
use crate::ssh::frame::garbled;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

/// `has_accounting HOST MAY_WRITE`. A site that has it is asked only once.
/// One that lacks it says so with no call to a server.
const HAS_ACCOUNTING: &str = r#"has_accounting() {
    [ ! -e ~/.ct/accounting/"$1" ] || return 0
    (seconds=3 ask sacct -n -X -u "$user" -j 1 -o JobID) >/dev/null 2>&1 || return
    { $2 && mkdir -p ~/.ct/accounting && : >~/.ct/accounting/"$1"; } 2>/dev/null || true
}
"#;

pub struct SurveyClone<'a> {
    pub host: Host,
    pub laptop: &'a Token,
    pub path: &'a RemotePath,
    /// The other Slurm clusters whose jobs may run from this clone.
    pub clusters: BTreeSet<SlurmCluster>,
    /// Commits will be uploaded to it.
    pub lists_commits: bool,
    /// A clone that is here, and has no pins, is not going to change. So its queue is not read.
    pub at_rest: Option<&'a Origin>,
    /// A dry run leaves no mark.
    pub may_write: bool,
    pub journals: JournalQuery<'a>,
}

pub struct SurveyAnswer {
    pub survey: Survey,
    /// `None` if the answer is only assumed.
    pub journals: Option<JournalAnswer>,
}

impl Operation for SurveyClone<'_> {
    type Answer = SurveyAnswer;

    fn script(&self) -> Script {
        let libraries = [
            slurm::LIBRARY,
            queue::LIBRARY,
            clone::LIBRARY,
            clone::PIN_LIBRARY,
            HAS_ACCOUNTING,
        ];
        let mut script = Script::new(Needs::Login, &libraries).keeping_session();
        clone::enter(&mut script, self.path);
        script.line("tell folder \"$PWD\"");
        script.line("look_at_clone() {");
        clone::ask_position(&mut script);
        script.line("[ ! -f .gitmodules ] || tell submodules ''");
        if self.lists_commits {
            script.line("section known_commits known_commits");
        }
        clone::set_pin_user(&mut script, self.laptop, &self.host);
        script.line("[ ! -d .ct/pins ] || section pins idle_pins");
        if self.at_rest.is_none() {
            script.line(format!(
                "has_accounting {} {} || tell no_accounting ''",
                self.host, self.may_write
            ));
        }
        script.line("}");
        // Beside the queue, since either can be slow.
        script.line("exec 5< <(look_at_clone)");
        // Before the queue, which then has each job that the journals do.
        self.journals.add_to(&mut script);
        match self.at_rest {
            Some(origin) => {
                clone::aim(&mut script, &origin.branch, &origin.commit);
                script.line("if [ -d .ct/pins ] || ! is_on_branch_at_commit; then");
                queue::add(&mut script, Filter::Mine, &self.clusters);
                script.line("fi");
            }
            None => queue::add(&mut script, Filter::Mine, &self.clusters),
        }
        // bash has had a clock of its own since 4.2.
        script.line(r#"if printf -v now '%(%s)T' -1 2>/dev/null; then tell clock "$now"; else section clock date +%s; fi"#);
        script.line(r#"tell clusters "${SBATCH_CLUSTERS:-${SLURM_CLUSTERS-}}""#);
        script.line(r#"while IFS= read -r line; do printf '%s\n' "$line"; done <&5"#);
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<SurveyAnswer> {
        let position = clone::parse_position(reply, host)?;
        let clock = reply.output("clock").and_then(slurm::time);
        let pins = reply.output("pins").unwrap_or("");
        let survey = Survey {
            folder: reply.section("folder")?.output.clone(),
            position,
            has_submodules: reply.find("submodules").is_some(),
            has_accounting: reply.find("no_accounting").is_none(),
            clock: clock.ok_or_else(|| garbled("it has no time"))?,
            site_clusters: reply.output("clusters").unwrap_or("").to_owned(),
            queue: queue::parse(reply),
            known_commits: reply.output("known_commits").map(parse_known_commits),
            idle_pins: pins.lines().filter_map(parse_pin).collect(),
        };
        Ok(SurveyAnswer {
            survey,
            journals: journal::parse(reply),
        })
    }

    /// A clean clone that is behind, with no jobs.
    fn assumed_answer(&self) -> SurveyAnswer {
        let survey = Survey {
            folder: self.path.to_string(),
            position: Position::default(),
            has_submodules: false,
            has_accounting: true,
            clock: Timestamp::now(),
            site_clusters: String::new(),
            queue: Ok(Vec::new()),
            known_commits: self.lists_commits.then(KnownCommits::default),
            idle_pins: Vec::new(),
        };
        SurveyAnswer {
            survey,
            journals: None,
        }
    }
}

/// `.ct/pins/COMMIT.ready`
fn parse_pin(line: &str) -> Option<Pin> {
    Some(Pin::split_off(line.strip_suffix(".ready")?)?.0)
}
