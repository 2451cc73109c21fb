//! Decides what became of each token, from its receipt and the queue.

use std::collections::{HashMap, HashSet};

use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, Token};
use crate::model::plan::order::{Intent, Submission};
use crate::model::plan::receipt::{Ambiguous, Receipt, Verdict, find_lost};
use crate::model::slurm::job::Job;
use crate::remote::recovery;
use crate::ssh::frame::Reply;
use crate::ssh::{Patience, Ssh};
use crate::store::history::History;
use crate::store::records::Records;
use crate::view::{self, text};

pub enum Fate {
    /// With the job as the queue showed it just afterwards, and what else sbatch printed.
    Submitted {
        submission: Box<Submission>,
        job: Box<Job>,
        site_message: String,
    },
    NotSent,
    Refused(String),
    Unknown(String),
}

/// The ids that the history accounts for, among which no lost job of `intents` can be.
pub fn taken_ids(history: &History, host: &Host, intents: &[Intent]) -> HashSet<u64> {
    let Some(oldest) = intents.iter().map(|intent| intent.at.as_second()).min() else {
        return HashSet::new();
    };
    let recent = history
        .all()
        .iter()
        .filter(|sent| sent.order.host == *host && sent.at.as_second() >= oldest - 60);
    recent.map(|sent| sent.id.base).collect()
}

fn submitted(intent: &Intent, id: u64, job: Option<&Job>, verdict: Verdict) -> Fate {
    let (cluster, site_message) = match verdict {
        Verdict::Submitted {
            cluster,
            site_message,
            ..
        } => (cluster, site_message),
        _ => (job.and_then(|job| job.cluster.clone()), String::new()),
    };
    let mut submission = Submission::of(intent, id, cluster);
    // Slurm knows better than the directives, since the environment and site plugins have a say.
    let job = job.filter(|job| !job.state.is_unknown()).inspect(|job| {
        submission.traces.name.clone_from(&job.name);
        submission.traces.paths = job.paths.clone().or(&submission.traces.paths);
    });
    let job = Job {
        id: submission.id.clone(),
        ..job.cloned().unwrap_or_else(|| submission.as_job())
    };
    Fate::Submitted {
        submission: Box::new(submission),
        job: Box::new(job),
        site_message,
    }
}

/// The fate of each of `intents` that has a receipt. Ids that it finds are added to `taken`.
pub fn judge(
    intents: &[Intent],
    receipts: &HashMap<Token, Receipt>,
    jobs: &Result<Vec<Job>, Error>,
    taken: &mut HashSet<u64>,
) -> HashMap<Token, Fate> {
    let listed = jobs.as_deref().unwrap_or_default();
    let mut by_id: HashMap<u64, Vec<&Job>> = HashMap::new();
    listed
        .iter()
        .for_each(|job| by_id.entry(job.id.base).or_default().push(job));
    // The newest first, since its lookalikes rule out older jobs.
    let mut verdicts: Vec<_> = intents
        .iter()
        .rev()
        .filter_map(|intent| Some((intent, receipts.get(&intent.token)?.verdict())))
        .collect();
    // Known ids are taken before any is searched for, and a refusal has the weakest claim to a job.
    verdicts.sort_by_key(|(_, verdict)| match verdict {
        Verdict::Submitted { .. } | Verdict::NotSent => 0,
        Verdict::Unknown(_) => 1,
        Verdict::Refused(_) => 2,
    });
    let mut fates = HashMap::new();
    for (intent, verdict) in verdicts {
        let fate = match &verdict {
            Verdict::NotSent => Fate::NotSent,
            Verdict::Submitted { id, cluster, .. } => {
                let mut rows = by_id.get(id).into_iter().flatten();
                let job = rows.find(|job| {
                    job.cluster == *cluster || job.paths.has_script_of(&intent.traces.paths)
                });
                submitted(intent, *id, job.copied(), verdict.clone())
            }
            // A site's wrapper may submit and then fail, so a refusal is looked up too.
            Verdict::Refused(words) | Verdict::Unknown(words) => {
                match (find_lost(intent, listed, taken), &verdict, jobs) {
                    (Ok(Some(job)), ..) => {
                        submitted(intent, job.id.base, Some(job), verdict.clone())
                    }
                    (Err(Ambiguous), ..) => Fate::Unknown(format!(
                        "{words}; more than one job in the queue could be it"
                    )),
                    // With no queue to look in, only sbatch's own word counts.
                    (_, Verdict::Refused(_), _) if jobs.is_ok() || words.contains("sbatch") => {
                        Fate::Refused(words.clone())
                    }
                    (_, _, Ok(_)) => Fate::Unknown(format!("{words}; no such job is in the queue")),
                    (_, _, Err(error)) => Fate::Unknown(format!("{words}; {}", error.message)),
                }
            }
        };
        if let Fate::Submitted { submission, .. } = &fate {
            taken.insert(submission.id.base);
        }
        fates.insert(intent.token.clone(), fate);
    }
    fates
}

/// Shuts out any sender of `intents` that still lives, and learns what it had done.
/// A token with no fate in the result is as unknown as before.
pub fn recover(
    ssh: &Ssh,
    laptop: &Token,
    intents: &[Intent],
    taken: &mut HashSet<u64>,
    patience: Patience,
) -> (HashMap<Token, Fate>, Option<Error>) {
    let mut fates = HashMap::new();
    for intents in intents.chunks(recovery::TOKENS_A_CALL) {
        let (host, mut reply) = (&intents[0].order.host, Reply::default());
        let script = recovery::script(laptop, intents, patience == Patience::LastWord);
        let ended = ssh.exchange(host, &script, None, patience, &mut |event| {
            reply.take(event)
        });
        // The queue is read last, so when it is there, so are all the receipts.
        let jobs = ended.clone().and_then(|()| recovery::jobs(&reply, intents));
        fates.extend(judge(intents, &recovery::receipts(&reply), &jobs, taken));
        if let Err(error) = ended {
            return (fates, Some(error));
        }
    }
    (fates, None)
}

/// Says what to check, and how to settle it. `intents` are of one host.
pub fn unknown_error(intents: &[&Intent], why: &str) -> Option<Error> {
    let (host, path) = intents
        .first()
        .map(|intent| (&intent.order.host, intent.order.path.as_str()))?;
    let path = shlex::try_quote(path).unwrap_or_default();
    let files = text::some_of(intents.iter().map(|intent| intent.order.label()));
    let hint = format!(
        "ct asks again at the next `ct run` or `ct sync`, and sends nothing by guess. Or look with `ct st -a {host}`: \
         if the job is there, `ct seen --sent {path} {host}:ID`; if not, `ct seen --forget {path}`"
    );
    Some(
        Error::new(
            ErrorKind::Unknown,
            format!("it is unknown whether a job was made for {files}"),
        )
        .quoting(why)
        .hint(hint)
        .on(host),
    )
}

/// A job that ct held and did not release, since its id was not plain or the sender was cut off.
pub fn still_held(intent: &Intent, job: &Job) -> Option<Error> {
    let (host, id) = (&intent.order.host, &job.id);
    (intent.is_held_for_folders && job.reason.as_deref() == Some("JobHeldUser")).then(|| {
        Error::new(ErrorKind::Sbatch, format!("{host}:{id} is held until its log folder is made, which ct could not do"))
            .hint(format!(
                "make the folder of `ct log --path {host}:{id}`, then `ct sh {host} -- scontrol release {id}`"
            ))
            .on(host)
    })
}

/// For commands that show the ledger and contact no cluster.
pub fn warn_of_unknown(records: &Records) {
    if !records.outbox.sending.is_empty() && records.is_run_elsewhere() {
        return view::note(
            "another ct is sending now, so the files marked unknown may be on their way",
        );
    }
    let mut intents: Vec<_> = records.outbox.sending.iter().collect();
    intents.sort_by_key(|intent| &intent.order.host);
    let hosts = intents.chunk_by(|a, b| a.order.host == b.order.host);
    hosts
        .filter_map(|intents| unknown_error(intents, ""))
        .for_each(|error| view::warn_of(&error));
}
