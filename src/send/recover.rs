//! Finds out what became of attempts whose replies never came.

use std::collections::BTreeMap;

use crate::model::delivery::judge::{Fate, Fates, Judge};
use crate::model::error::Result;
use crate::model::journal::bookmark::Bookmark;
use crate::model::journal::line::JournalLine;
use crate::model::names::{Host, Token};
use crate::model::run::attempt::OpenAttempt;
use crate::remote::Runner;
use crate::remote::recovery::{Recover, TOKENS_A_CALL};
use crate::ssh::{CallOptions, Patience};
use crate::store::history::History;
use crate::store::records::Records;

/// Older jobs are ruled out by their time.
const MOST_ACCOUNTED_FOR: usize = 5000;

/// A judge that knows the jobs which the history accounts for.
pub fn judge_for(history: &History, host: &Host) -> Result<Judge> {
    let newest = history.newest(MOST_ACCOUNTED_FOR, |sent| sent.host == *host)?;
    Ok(Judge::new(
        newest.iter().map(|sent| sent.id.number).collect(),
    ))
}

/// For attempts that are about to be made, which only the last jobs before them could pass for.
pub fn judge_for_new(history: &History, host: &Host) -> Result<Judge> {
    let mut latest = history.latest()?;
    latest.retain(|sent| sent.host == *host);
    Ok(Judge::new(
        latest.iter().map(|sent| sent.id.number).collect(),
    ))
}

/// Shuts out any sender of `unconfirmed`, which are of one host, and adds to `fates` what it had
/// done. An attempt that gets no fate is as unknown as before.
pub fn recover(
    runner: &Runner,
    unconfirmed: &[OpenAttempt],
    bookmark: Option<&Bookmark>,
    patience: Patience,
    judge: &mut Judge,
    fates: &mut Fates,
) -> Result<()> {
    let by_folder = unconfirmed.chunk_by(|a, b| a.attempt.laptop == b.attempt.laptop);
    for batch in by_folder.flat_map(|alike| alike.chunks(TOKENS_A_CALL)) {
        let options = CallOptions {
            patience,
            ..CallOptions::default()
        };
        let recovered = runner.run_with(
            batch[0].host(),
            &Recover {
                laptop: &batch[0].attempt.laptop,
                batch,
                bookmark,
                patience,
            },
            options,
            |_| {},
        )?;
        fates.extend(judge.judge(batch, &recovered.evidence));
        if let Some(cause) = recovered.cut {
            return Err(cause);
        }
    }
    Ok(())
}

/// Records the jobs, and lets go of every token whose fate is known.
pub fn confirm(
    records: &mut Records,
    fates: &Fates,
    is_open_in_journal: impl Fn(&Token) -> bool,
) -> Result<()> {
    let mut submissions = Vec::new();
    let mut outcomes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for open in records.runs.outbox.unconfirmed() {
        let Some(fate) = fates.get(open.token()) else {
            continue;
        };
        let made = fate.accepted().map(|accepted| &accepted.submission);
        submissions.extend(made.cloned());
        if is_open_in_journal(open.token()) && (made.is_some() || fate.made_no_job()) {
            let lines = outcomes.entry(open.host().clone()).or_default();
            lines.push(JournalLine::of_outcome(open.token(), made));
        }
    }
    for (host, lines) in outcomes {
        records.add_to_journal(&host, lines)?;
    }
    let outbox = &mut records.runs.outbox;
    // A run keeps its steps by point, and the history is to have them as they were sent.
    submissions.sort_by_key(|sent| (sent.job.send, sent.spec.host.clone(), sent.job.id.number));
    outbox.mark_unsent(|open| fates.get(open.token()).is_some_and(Fate::made_no_job));
    records.record(&submissions)
}
