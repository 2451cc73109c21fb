//! `sbatch --test-only` on a script's committed text, which leaves the clone where it is.

use jiff::Timestamp;

use super::{clone, slurm};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::model::plan::order::Order;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::directives::header;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script, Word, words};

/// Of a longer script only the directives travel.
const LARGEST_WHOLE: usize = 16 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Forecast {
    pub start: Option<Timestamp>,
    pub nodes: Option<String>,
    pub partition: Option<String>,
}

/// Asks about as many of `orders`, each with its text, as fit, and returns how many.
pub fn script(path: &RemotePath, orders: &[(&Order, &str)]) -> (Script, usize) {
    let mut script = Script::new(Needs::Login, &[clone::LIBRARY]).on_stdin();
    script.line(
        r#"check() { printf %s "$1" | SLURM_TIME_FORMAT=%s timely sbatch --test-only "${@:2}"; }"#,
    );
    clone::enter(&mut script, path);
    let mut count = 0;
    for (order, text) in orders {
        let head = || header(text).collect::<Vec<_>>().join("\n") + "\n:\n";
        let text = Word::text(if text.len() > LARGEST_WHOLE {
            head()
        } else {
            (*text).to_owned()
        });
        let line = format!("section check check {text} {}", words(&order.options));
        if count > 0 && !script.has_room_for(line.len()) {
            break;
        }
        script.line(line);
        count += 1;
    }
    (script, count)
}

/// One result for each order asked about.
pub fn parse(reply: &Reply, host: &Host) -> Result<Vec<Result<Forecast, Error>>, Error> {
    clone::first_error(reply, host).map_or(Ok(()), Err)?;
    let results = reply.all("check").map(|(_, section)| {
        if section.timed_out() || section.status == 127 {
            slurm::output(section, "sbatch")?;
        }
        let words = format!("{}{}", section.output, section.complaint);
        if !section.succeeded() {
            return Err(Error::new(ErrorKind::Sbatch, words.trim()));
        }
        let after = |phrase| words.split_once(phrase)?.1.split_whitespace().next();
        Ok(Forecast {
            start: after(" to start at ").and_then(slurm::time),
            nodes: after(" on nodes ").map(str::to_owned),
            partition: after(" in partition ").map(str::to_owned),
        })
    });
    Ok(results.collect())
}
