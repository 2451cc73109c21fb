//! Learns what became of attempts whose replies never came, and shuts out their senders.

use std::collections::{BTreeSet, HashMap};

use super::journal::{self, JournalQuery};
use super::queue::{self, Filter};
use super::{Operation, accounting, slurm};
use crate::model::delivery::judge::Evidence;
use crate::model::delivery::receipt::Receipt;
use crate::model::error::{Error, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::names::{Host, Token};
use crate::model::run::attempt::{OpenAttempt, named_clusters};
use crate::model::slurm::job::{Job, Paths};
use crate::ssh::Patience;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// So many tokens fit in one script.
pub const TOKENS_A_CALL: usize = 4000;

/// `laptop` keeps one laptop's receipts from being pruned by another, which cannot know their state.
pub(super) fn use_receipts(script: &mut Script, laptop: &Token) {
    script.library(include_str!("receipts.sh"));
    script.line(format!(
        "receipts=\"$HOME\"/.ct/receipts/{}",
        Word::text(laptop)
    ));
}

pub struct Recover<'a> {
    pub laptop: &'a Token,
    pub batch: &'a [OpenAttempt<'a>],
    pub bookmark: Option<&'a Bookmark>,
    /// After Ctrl-C it neither waits for a sender nor asks accounting.
    pub patience: Patience,
}

pub struct Recovered {
    pub evidence: Evidence,
    /// Why the reply ended early.
    pub cut: Option<Error>,
}

impl Operation for Recover<'_> {
    type Answer = Recovered;

    fn script(&self) -> Script {
        let mut script = Script::new(
            Needs::Login,
            &[slurm::LIBRARY, queue::LIBRARY, accounting::LIBRARY],
        );
        use_receipts(&mut script, self.laptop);
        let seconds_to_wait = match self.patience {
            Patience::Usual => "$((timeout * 2 / 3))",
            Patience::LastWord => "1",
        };
        let tokens = words(self.batch.iter().map(OpenAttempt::token));
        script.line(format!("recover {seconds_to_wait} {tokens}"));
        script.by_hand(format!("cat ~/.ct/receipts/{}/*", self.laptop));
        queue::add(&mut script, Filter::Mine, &named_clusters(self.batch));
        if self.patience == Patience::Usual {
            self.ask_for_submit_lines(&mut script);
        }
        let journals = JournalQuery {
            bookmark: self.bookmark,
            claim: None,
        };
        journals.add_by_bookmark(&mut script);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Recovered> {
        let evidence = Evidence {
            receipts: receipts(reply),
            jobs: self.jobs(reply),
        };
        Ok(Recovered {
            evidence,
            cut: None,
        })
    }

    /// The queue is read last, so it counts only in a whole reply, which has all the receipts.
    fn parse_cut(&self, reply: &Reply, _: &Host, cause: Error) -> Result<Recovered> {
        let evidence = Evidence {
            receipts: receipts(reply),
            jobs: Err(cause.clone()),
        };
        Ok(Recovered {
            evidence,
            cut: Some(cause),
        })
    }

    fn assumed_answer(&self) -> Recovered {
        let evidence = Evidence {
            receipts: HashMap::new(),
            jobs: Ok(Vec::new()),
        };
        Recovered {
            evidence,
            cut: None,
        }
    }
}

impl Recover<'_> {
    /// Only the submit line, kept since 21.08, names the script of a job that Slurm has forgotten.
    fn ask_for_submit_lines(&self, script: &mut Script) {
        let Some(oldest) = self.batch.iter().map(|open| open.attempt.not_before).min() else {
            return;
        };
        let hours = format!("$((($(date +%s) - {}) / 3600 + 2))", oldest.as_second());
        let sacct = format!("accounting JobID,Submit,SubmitLine -X -S \"$(hours_ago {hours})\"");
        script.line(format!("{} lines {sacct}", accounting::SECTION));
    }

    /// The queue, and accounting's jobs for the scripts of the batch.
    fn jobs(&self, reply: &Reply) -> Result<Vec<Job>> {
        let mut jobs = queue::parse(reply)?;
        let attempts = self.batch.iter().map(|open| open.attempt);
        let scripts: BTreeSet<_> = attempts
            .filter_map(|attempt| attempt.details.paths.script.as_ref())
            .collect();
        for [id, submitted, line] in accounting::rows(reply.output("lines").unwrap_or("")) {
            let line = format!("{line} ");
            let script = scripts
                .iter()
                .find(|script| line.contains(&format!(" {script} ")));
            if let Some(&script) = script
                && let Ok(id) = id.parse()
            {
                jobs.push(Job {
                    id,
                    submitted_at: slurm::time(submitted),
                    paths: Paths {
                        script: Some(script.clone()),
                        ..Paths::default()
                    },
                    ..Job::default()
                });
            }
        }
        Ok(journal::without_jobs_of_others(jobs, reply))
    }
}

fn receipts(reply: &Reply) -> HashMap<Token, Receipt> {
    let mut receipts = HashMap::new();
    for section in reply.all("receipt") {
        let receipt = match section.status {
            0 => Receipt::parse(&section.output),
            1 => Receipt::Void,
            _ => Receipt::Open {
                why: why_not_fenced(reply),
            },
        };
        if let Ok(token) = section.detail().parse() {
            receipts.insert(token, receipt);
        }
    }
    receipts
}

fn why_not_fenced(reply: &Reply) -> String {
    let words = reply
        .find("fence")
        .and_then(|section| section.stderr.lines().next());
    format!(
        "its receipt cannot be written ({})",
        words.unwrap_or("no cause given")
    )
}
