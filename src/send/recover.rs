//! Finds out what became of attempts whose replies never came.

use crate::model::error::Result;
use crate::model::names::{Host, Token};
use crate::model::plan::attempt::OpenAttempt;
use crate::model::plan::judge::{Fates, Judge};
use crate::remote::Runner;
use crate::remote::recovery::{Recover, TOKENS_A_CALL};
use crate::ssh::{CallOptions, Patience};
use crate::store::history::History;

/// Older jobs are ruled out by their time.
const MOST_ACCOUNTED_FOR: usize = 5000;

/// A judge that knows the jobs which the history accounts for.
pub fn judge_for(history: &History, host: &Host) -> Result<Judge> {
    let newest = history.newest(MOST_ACCOUNTED_FOR, |sent| sent.host == *host)?;
    Ok(Judge::new(
        newest.iter().map(|sent| sent.id.number).collect(),
    ))
}

/// Shuts out any sender of `unconfirmed`, which are of one host, and adds to `fates` what it had
/// done. An attempt that gets no fate is as unknown as before.
pub fn recover(
    runner: &Runner,
    laptop: &Token,
    unconfirmed: &[OpenAttempt],
    patience: Patience,
    judge: &mut Judge,
    fates: &mut Fates,
) -> Result<()> {
    for batch in unconfirmed.chunks(TOKENS_A_CALL) {
        let options = CallOptions {
            patience,
            ..CallOptions::default()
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
