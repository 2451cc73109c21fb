//! Finds out what became of attempts whose replies never came.

use std::collections::HashSet;

use crate::model::error::Result;
use crate::model::names::{Host, Token};
use crate::model::plan::attempt::OpenAttempt;
use crate::model::plan::judge::{Fates, Judge};
use crate::remote::Runner;
use crate::remote::recovery::{Recover, TOKENS_A_CALL};
use crate::ssh::{CallOptions, Patience};
use crate::store::history::History;

/// A judge that knows the jobs which the history accounts for. Older ones are ruled out by their time.
pub fn judge_for(history: &History, host: &Host, batch: &[OpenAttempt]) -> Judge {
    let mut accounted_for = HashSet::new();
    if let Some(oldest) = batch.iter().map(|open| open.attempt.at.as_second()).min() {
        for sent in history.all() {
            if sent.spec.host == *host && sent.at.as_second() >= oldest - 60 {
                accounted_for.insert(sent.id.number);
            }
        }
    }
    Judge::new(accounted_for)
}

/// Shuts out any sender of `unsettled`, which are of one host, and adds to `fates` what it had
/// done. An attempt that gets no fate is as unknown as before.
pub fn recover(
    runner: &Runner,
    laptop: &Token,
    unsettled: &[OpenAttempt],
    patience: Patience,
    judge: &mut Judge,
    fates: &mut Fates,
) -> Result<()> {
    for batch in unsettled.chunks(TOKENS_A_CALL) {
        let options = CallOptions {
            opened: None,
            patience,
        };
        let recovered = runner.run_with(
            batch[0].host(),
            &Recover {
                laptop,
                batch,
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
