//! The second call of a run: submits jobs, once their code is in place.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::checkout::{Code, Tidying, leave_pins, put_code_in_place};
use super::queue::{self, Filter};
use super::sbatch::{ASSUMED_JOB, Sbatch};
use super::send_answer::SendAnswer;
use super::shell::{self, Style};
use super::{Operation, journal, recovery, slurm};
use crate::model::delivery::judge::Evidence;
use crate::model::delivery::receipt::{Receipt, stop_words};
use crate::model::error::{Error, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::journal::claim::Claim;
use crate::model::journal::line::JournalLine;
use crate::model::names::Host;
use crate::model::plan::job::Place;
use crate::model::plan::lanes::Lanes;
use crate::model::plan::wrap;
use crate::model::run::Run;
use crate::model::run::attempt::{OpenAttempt, named_clusters};
use crate::model::run::spec::WRAP_SCRIPT;
use crate::model::secrets::MASK;
use crate::model::slurm::log_pattern::{Piece, needs_job_id};
use crate::ssh::reply::Reply;
use crate::ssh::script::{Script, without_comments};
use crate::ssh::word::{Word, words};

/// With a full queue sbatch retries for two minutes. One that takes longer is left to write its receipt.
const PATIENTLY: &str = "$((timeout * 10)) exec";
/// Under `#SBATCH --wait` sbatch stays until the job ends, and the job outlives it.
const BRIEFLY: &str = "$((timeout / 3 + 1)) end_timely";
/// What bash reads before a job's script.
const HOOK: &str = concat!(
    include_str!("timer.sh"),
    include_str!("end_record.sh"),
    include_str!("job_start.sh")
);
/// Room for the lines that follow the jobs.
const CLOSING_BYTES: usize = 4 << 10;

/// What a call writes into the journal, and may send by.
pub struct Journaling<'a> {
    /// `None` if the host's survey was only assumed.
    pub bookmark: Option<&'a Bookmark>,
    pub run: &'a Run,
    pub claim: &'a Claim,
}

pub struct SendJobs<'a> {
    script: Script,
    /// The jobs that fitted.
    pub batch: Vec<OpenAttempt<'a>>,
}

/// Whether a section of this name means that one more job is being submitted.
pub fn is_job_section(name: &str) -> bool {
    name.starts_with("job ")
}

impl<'a> SendJobs<'a> {
    /// Only puts the code in place.
    pub fn without_jobs(code: &Code, tidying: &Tidying) -> Self {
        let mut script = put_code_in_place(code, &[], tidying);
        leave_pins(&mut script, tidying);
        Self {
            script,
            batch: Vec::new(),
        }
    }

    /// Takes as many of `jobs` as fit in one script, which may be none.
    pub fn new(
        code: &Code,
        jobs: &[Sbatch<'a>],
        lanes: &Lanes,
        tidying: &Tidying,
        journaling: &Journaling,
    ) -> Result<Self> {
        let mut script = put_code_in_place(code, jobs, tidying);
        journal::use_journals(
            &mut script,
            journaling.bookmark.map(|bookmark| &bookmark.own),
            Some(journaling.claim),
        );
        prepare_to_submit(&mut script, code, jobs);
        if !lanes.is_empty() {
            let lanes = lanes.iter().map(|lane| lane.iter().join(" "));
            script.line(format!("lanes=({})", words(lanes)));
        }
        // A function, so that `return` ends the batch and the lines after it still run.
        script.line("batch() {");
        let batch = add_jobs(&mut script, jobs, journaling.run)?;
        script.line("}");
        script.line("batch");
        if code.place != Place::Pin {
            script.line("has_not_moved");
        }
        queue::add(&mut script, Filter::Mine, &named_clusters(&batch));
        journal::read_from(&mut script, journaling.bookmark);
        leave_pins(&mut script, tidying);
        if tidying.may_prune_receipts {
            script.line("after_reply() { prune_receipts >/dev/null 2>&1; }");
        }
        Ok(Self { script, batch })
    }
}

fn prepare_to_submit(script: &mut Script, code: &Code, jobs: &[Sbatch]) {
    for library in [slurm::LIBRARY, queue::LIBRARY, include_str!("send.sh")] {
        script.library(library);
    }
    recovery::use_receipts(script, code.laptop);
    script.line("export CT_COMMIT=$commit ${secrets[@]+\"${secrets[@]}\"}");
    // Python would keep a job's output back until it ends.
    script.line("export PYTHONUNBUFFERED=${PYTHONUNBUFFERED-1}");
    script.by_hand(format!(
        "export CT_COMMIT={} PYTHONUNBUFFERED=1",
        code.commit
    ));
    for name in jobs
        .iter()
        .flat_map(|job| job.outgoing.spec().secret_names())
        .unique()
    {
        script.by_hand(format!("export {name}={MASK}"));
    }
    if jobs.iter().any(|job| job.outgoing.planned.needs_hook()) {
        prepare_hook(script, jobs);
    }
    if jobs.iter().any(|job| job.outgoing.spec().is_wrapped()) {
        let text = Word::text(wrap::TEXT);
        script.line(format!(
            "section own_file write_own_file {WRAP_SCRIPT} {text} || finish"
        ));
        script.by_hand(format!(
            "# {WRAP_SCRIPT} is a script that runs its argument"
        ));
    }
    if code.place == Place::Pin {
        let uses = jobs.iter().map(|job| job.outgoing.planned.habits.uv);
        script.line(format!(
            "keep_uv_apart {:?}",
            uses.max().unwrap_or_default()
        ));
        script.line("put_pin_on_python_path");
        script.by_hand("export PYTHONPATH=$PWD/src:$PWD");
    }
    script.line(format!("stop_words=({})", words(stop_words())));
    script.line("command -v sbatch >/dev/null || section sbatch exit 127 || finish");
    script.line("can_keep_receipts 2>/dev/null || section receipts can_keep_receipts || finish");
    let variables: BTreeSet<_> = jobs.iter().flat_map(|job| job.variables()).collect();
    script.line(format!(
        "pass_on {}",
        Word::text(variables.iter().join(","))
    ));
}

fn prepare_hook(script: &mut Script, jobs: &[Sbatch]) {
    script.library(include_str!("job_hook.sh"));
    script.set("hook", without_comments(HOOK).trim_end());
    script.line("prepare_hook");
    script.by_hand(
        "export CT_HOOK=.ct/job.sh  # requeues the job under --continue, or records its end",
    );
    if jobs
        .iter()
        .any(|job| job.outgoing.planned.directives.reads_login_files)
    {
        script.line("section timer login_files_keep_timer || finish");
    }
}

fn add_jobs<'a>(
    script: &mut Script,
    jobs: &[Sbatch<'a>],
    run: &Run,
) -> Result<Vec<OpenAttempt<'a>>> {
    let mut made_folders = BTreeSet::new();
    let mut batch = Vec::new();
    for job in jobs {
        let (late, mut early): (Vec<_>, Vec<_>) = job
            .log_folders()
            .into_iter()
            .partition(|folder| needs_job_id(folder));
        early.retain(|folder| !made_folders.contains(folder));
        let mut lines = Lines::default();
        // The first job also makes the folders of SBATCH_OUTPUT and SBATCH_ERROR.
        if !early.is_empty() || batch.is_empty() {
            lines.make_folders_before(&early);
        }
        let entry = JournalLine::of_step(Some(run), job.outgoing.step()).text()?;
        lines.code.push(format!("entry={}", Word::text(entry)));
        lines.submit(job, &late);
        if !lines.add_to(script) {
            break;
        }
        made_folders.extend(early);
        batch.push(job.outgoing.open());
    }
    Ok(batch)
}

/// One job's part of the script, which is added whole or not at all.
#[derive(Default)]
struct Lines {
    code: Vec<String>,
    by_hand: Vec<String>,
}

impl Lines {
    fn make_folders_before(&mut self, folders: &[Vec<Piece>]) {
        self.code.push(format!(
            "make_log_folders {}",
            paths(folders, Style::Script)
        ));
        if !folders.is_empty() {
            self.by_hand
                .push(format!("mkdir -p {}", paths(folders, Style::ByHand)));
        }
    }

    /// `late_folders` are named after the job's id.
    fn submit(&mut self, job: &Sbatch, late_folders: &[Vec<Piece>]) {
        let manner = if job.outgoing.planned.directives.waits {
            BRIEFLY
        } else {
            PATIENTLY
        };
        let token = Word::text(job.outgoing.token());
        if job.outgoing.planned.place != Place::Pin {
            self.code.push("has_not_moved || return".to_owned());
        }
        if let Some(limit) = job.outgoing.planned.limit {
            let count = limit.reach.unwrap_or(0);
            self.code
                .push(format!("find_earlier {} {count}", limit.lane));
        }
        self.code.push(format!(
            "submit {token} {manner} {} || return",
            job.command(Style::Script)
        ));
        self.by_hand.push(job.command(Style::ByHand));
        if let Some(limit) = job.outgoing.planned.limit {
            self.code
                .push(format!("lanes[{}]+=\" $job_id\"", limit.lane));
        }
        if !late_folders.is_empty() {
            let folders = paths(late_folders, Style::Script);
            self.code.push(format!(
                "[ -z \"$job_id\" ] || mkdir -p -- {folders} 2>/dev/null"
            ));
            self.by_hand
                .push(format!("mkdir -p {}", paths(late_folders, Style::ByHand)));
        }
        if job.outgoing.attempt.is_held_for_folders {
            self.code.push("release".to_owned());
            self.by_hand.push("scontrol release JOB_ID".to_owned());
        }
        self.code.push("report || return".to_owned());
    }

    /// Returns whether there was room.
    fn add_to(self, script: &mut Script) -> bool {
        let code = self.code.join("\n");
        if !script.has_room_for(&code, CLOSING_BYTES) {
            return false;
        }
        script.line(code);
        for command in self.by_hand {
            script.by_hand(command);
        }
        true
    }
}

fn paths(folders: &[Vec<Piece>], style: Style) -> String {
    folders
        .iter()
        .map(|folder| shell::log_path(folder, style))
        .join(" ")
}

impl Operation for SendJobs<'_> {
    type Answer = SendAnswer;

    fn script(&self) -> Script {
        self.script.clone()
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<SendAnswer> {
        Ok(SendAnswer::read(reply, host))
    }

    fn parse_cut(&self, reply: &Reply, host: &Host, cause: Error) -> Result<SendAnswer> {
        let mut answer = SendAnswer::read(reply, host);
        answer.cut = Some(cause);
        Ok(answer)
    }

    fn assumed_answer(&self) -> SendAnswer {
        let mut receipts = HashMap::new();
        for open in &self.batch {
            let receipt = Receipt::Reply {
                status: 0,
                text: ASSUMED_JOB.to_string(),
            };
            receipts.insert(open.token().clone(), receipt);
        }
        SendAnswer {
            was_ready: true,
            evidence: Evidence {
                receipts,
                jobs: Ok(Vec::new()),
            },
            in_journal: HashSet::new(),
            warnings: Vec::new(),
            error: None,
            cut: None,
        }
    }
}
