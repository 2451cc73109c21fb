//! Reads the reply of a send: what became of each job, and what stopped the batch.

use std::collections::{HashMap, HashSet};

use super::{clone, journal, queue, slurm};
use crate::model::delivery::judge::Evidence;
use crate::model::delivery::receipt::Receipt;
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::names::{Host, Token};
use crate::model::words::{first_of, pasteable};
use crate::ssh::reply::{Reply, Section};

// The statuses of a job's section.
/// sbatch has made a job, and the journal says so.
const IN_JOURNAL: i32 = 0;
const TOKEN_UNWRITABLE: i32 = 1;
/// By another sender.
const TOKEN_TAKEN: i32 = 2;
const SBATCH_CALLED: i32 = 3;
/// Another machine has a later claim.
const OVERTAKEN: i32 = 4;

pub struct SendAnswer {
    /// The code was in place and checked.
    pub was_ready: bool,
    pub evidence: Evidence,
    /// The attempts whose jobs the sender has written into the journal.
    pub in_journal: HashSet<Token>,
    pub warnings: Vec<Warning>,
    /// What stopped the batch on the cluster, other than sbatch.
    pub error: Option<Error>,
    /// Why the reply ended early. The script may be running on.
    pub cut: Option<Error>,
}

impl SendAnswer {
    pub(super) fn read(reply: &Reply, host: &Host) -> Self {
        let jobs = match reply.find("queue") {
            Some(_) => queue::parse(reply).map(|jobs| journal::without_jobs_of_others(jobs, reply)),
            None => Err(Error::new(
                ErrorKind::Connection,
                "the queue could not be read",
            )),
        };

        Self {
            was_ready: reply.find("ready").is_some(),
            evidence: Evidence {
                receipts: receipts(reply),
                jobs,
            },
            in_journal: in_journal(reply),
            warnings: warnings(reply, host),
            error: check(reply, host).err().map(|error| error.on(host)),
            cut: None,
        }
    }
}

/// Of the jobs whose sections came back whole.
fn receipts(reply: &Reply) -> HashMap<Token, Receipt> {
    let mut receipts = HashMap::new();
    for section in reply.all("job") {
        let receipt = match section.status {
            IN_JOURNAL | SBATCH_CALLED => Receipt::parse(&section.output),
            TOKEN_UNWRITABLE | OVERTAKEN => Receipt::Void,
            _ => Receipt::Open {
                why: "another sender holds its token".to_owned(),
            },
        };
        if let Ok(token) = section.detail().parse() {
            receipts.insert(token, receipt);
        }
    }
    receipts
}

fn in_journal(reply: &Reply) -> HashSet<Token> {
    let sections = reply.all("job").filter(|job| job.status == IN_JOURNAL);
    sections
        .filter_map(|section| section.detail().parse().ok())
        .collect()
}

fn warnings(reply: &Reply, host: &Host) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(clone::submodule_warning(reply, host));
    // A folder may exist on compute nodes alone, so this holds no job back.
    for section in reply.all("folders").filter(|section| !section.succeeded()) {
        warnings.push(
            Error::warning("cannot make a log folder")
                .quoting(&section.stderr)
                .on(host),
        );
    }
    for section in reply.all("tags").filter(|section| !section.succeeded()) {
        let warning = Error::warning("the clone cannot fetch origin's new tags");
        warnings.push(warning.quoting(&section.stderr).on(host));
    }
    warnings.extend(
        reply
            .all("home")
            .filter_map(|section| files_left_in_pin(section, host)),
    );
    for section in reply.all("pin").chain(reply.all("checkout")) {
        if section.succeeded() && section.output.starts_with("hook") {
            let warning = Error::warning("git's post-checkout hook failed in the clone");
            warnings.push(warning.quoting(&section.stderr).on(host));
        }
    }
    warnings
}

fn files_left_in_pin(section: &Section, host: &Host) -> Option<Warning> {
    let pin = section.detail();
    let Some(first) = section.output.lines().next() else {
        let warning = Error::warning(format!("some results stay in {pin}"));
        return (!section.succeeded()).then(|| warning.quoting(&section.stderr).on(host));
    };
    let message = format!(
        "these results stay in {pin}, since the clone has files of the same names: {}",
        first_of(20, section.output.lines())
    );
    let hint = format!(
        "`ct get {}` fetches the first",
        pasteable(format!("{host}:{pin}/{first}"))
    );
    Some(Error::warning(message).hint(hint).on(host))
}

fn check(reply: &Reply, host: &Host) -> Result<()> {
    let has_edits = reply.all("edits").any(|section| !section.output.is_empty());
    if has_edits && clone::submodule_warning(reply, host).is_some() {
        let error = Error::new(
            ErrorKind::Origin,
            "a submodule that cannot be updated is at another commit",
        );
        return Err(error.hint("--allow-dirty runs with it as it is"));
    }
    clone::check_all(reply, host)?;
    if let Some(section) = reply.find("sbatch") {
        slurm::output(section, "sbatch")?;
    }
    if reply.all("job").any(|job| job.status == OVERTAKEN) {
        let message = "another machine has begun to send the same, so this one has stopped";
        let hint = "the same command again sends whatever is then still missing";
        return Err(Error::new(ErrorKind::Overtaken, message).hint(hint));
    }
    if let Some(section) = reply
        .sections
        .iter()
        .find(|section| could_not_write_receipt(section))
    {
        let error = Error::new(
            ErrorKind::Disk,
            "cannot keep receipts in ~/.ct, so no more jobs were sent",
        );
        let hint =
            format!("the disk is full or you are over quota: free some space with `ct sh {host}`");
        return Err(error.quoting(&section.stderr).hint(hint));
    }
    Ok(())
}

fn could_not_write_receipt(section: &Section) -> bool {
    match section.kind() {
        "receipts" => !section.succeeded(),
        "job" => !section.stderr.is_empty() && section.status != TOKEN_TAKEN,
        _ => false,
    }
}
