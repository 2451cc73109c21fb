//! `ct run @NAME --each NAME=A,B`

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::args::Args;
use super::options::Options;
use crate::cli::{Done, sending};
use crate::model::error::{Error, Result};
use crate::model::journal::claim::Claim;
use crate::model::plan::facts::Origin;
use crate::model::plan::growing::{CodeOfPoints, grow};
use crate::model::plan::request::{JobSettings, Pinning, Request, RerunWork, Work};
use crate::model::plan::select::{Moves, Policy, Resend, Wanted};
use crate::model::run::Run;
use crate::model::spread::load::Load;
use crate::model::track::selector::not_a_job;
use crate::model::words::texts;
use crate::send::prospects::Changes;
use crate::send::{self, Contact, Findings, Inquiry, Surveyed};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::{self, Ui};
use crate::workspace::Workspace;
use crate::workspace::local_work::Edits;
use crate::workspace::select::{self, Selection};

/// The run, and all that is known about its clusters.
struct Growth {
    run: Run,
    own_code: CodeOfPoints,
    surveyed: Surveyed,
}

pub fn run(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    options: &Options,
    name: &str,
) -> Result<Done> {
    check_flags(args, name)?;
    let selected = Selection::of(workspace, &texts([name]))?.runs.pop();
    let selected = selected.ok_or_else(|| not_a_job(name))?;
    let after = select::jobs(workspace, options.after_words);
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let mut command = options.invocation(texts([&selected.id]));
    sending::give_after_its_meaning(ui, &records, &mut command, after)?;
    let Growth {
        mut run,
        own_code,
        mut surveyed,
    } = loop {
        let prepared = prepare(ui, workspace, options, &mut records, &selected)?;
        if !prepared.surveyed.has_run_changed {
            break prepared;
        }
    };
    if args.wip {
        super::list_new_files(ui, options, &project.repo, &surveyed.origin)?;
    } else if args.latest {
        let (edits, origin) = (&Edits::of(&project.repo.git), &mut surveyed.origin);
        sending::warn_about_unpushed_work(
            ui,
            workspace,
            options.answers,
            &project.repo,
            edits,
            origin,
        )?;
    }
    sending::add_tokens(&mut command.after, &records, &surveyed)?;

    let origin = &surveyed.origin;
    let code = if args.latest || args.wip {
        code_of(origin)
    } else {
        note_if_code_has_moved(ui, &run, &own_code, origin);
        own_code
    };
    let old_steps = run.steps.len();
    let wanted = grow(&mut run, &options.rows, &code, &project.repo)?;
    let mut new_points = BTreeSet::new();
    for step in &mut run.steps[old_steps..] {
        new_points.insert(step.point.clone());
        if options.pinning == Pinning::Always {
            step.spec.pinned = true;
            step.spec.pin_is_automatic = false;
        }
    }
    let mut policy = Policy {
        wanted: wanted.into_iter().map(Wanted::Point).collect(),
        ..Policy::default()
    };
    if run.is_spread() && command.after.is_empty() {
        let load = load_for_new_points(workspace, &records, &run, &policy, &mut surveyed.findings)?;
        let changes = Changes {
            options: &options.settings.options,
            commit: Some(&code.commit),
        };
        let destinations = sending::spread::place(
            ui,
            workspace,
            &records,
            &surveyed.findings,
            &run,
            load,
            changes,
        )?;
        policy.moves = Moves::ToEach(destinations);
    } else {
        surveyed
            .findings
            .look_at_jobs(workspace, &records, &run, &policy)?;
    }
    let mut request = Request {
        run,
        command: Some(command),
        settings: JobSettings {
            is_balanced: policy.may_move(),
            ..options.settings.clone()
        },
        policy,
        work: Work::Steps(RerunWork {
            takes_latest: args.latest,
            args: Some(options.script_args.to_vec()).filter(|args| !args.is_empty()),
            is_wrapped: args.wrap.is_some(),
            new_points,
        }),
    };
    let facts = surveyed.facts(&records, &[]);
    let Some(plan) = sending::plan(ui, workspace, options.answers, &mut request, &facts)? else {
        return Ok(sending::cancel(
            ui,
            options.afterwards,
            surveyed.findings.errors,
        ));
    };
    sending::tell_of_omissions(ui, &plan, &surveyed.errors_with(&plan));
    view::left_alone::tell_of_known(ui, &plan);
    sending::offer(
        ui,
        workspace,
        options.answers,
        options.afterwards,
        records,
        surveyed,
        &plan,
    )
}

fn prepare(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    records: &mut Records,
    selected: &Run,
) -> Result<Growth> {
    let mut findings = Findings::default();
    let stored = sending::load_run(workspace, records, &selected.id, &mut findings)?;
    let mut run = stored.unwrap_or_else(|| selected.clone());
    run.max = options.max.or(run.max);
    check_names(&run, options)?;
    send::fetch_commits_of(workspace, records, &run);
    let own_code = CodeOfPoints::of(&run).ok_or_else(|| not_a_job(&run.id.to_string()))?;
    let branch = own_code.branch.as_ref().unwrap_or(&records.file.branch);
    let points = run.points();
    let hosts = points.iter().map(|point| point.newest.spec.host.clone());
    let inquiry = Inquiry {
        hosts: &hosts.chain(run.spread_over.clone()).unique().collect_vec(),
        revision: &super::revision(ui, workspace, options, records, branch)?,
        contact: Contact::Survey,
        claim: Claim::of_run(&run.id),
    };
    Ok(Growth {
        surveyed: send::survey(workspace, records, inquiry, findings)?,
        run,
        own_code,
    })
}

/// All of the run's jobs count, and only the points of `policy` are to be placed.
fn load_for_new_points(
    workspace: &Workspace,
    records: &Records,
    run: &Run,
    policy: &Policy,
    findings: &mut Findings,
) -> Result<Load> {
    let whole_run = Policy {
        wanted: Wanted::each_point_of(run),
        ..Policy::default()
    };
    findings.look_at_jobs(workspace, records, run, &whole_run)?;
    let mut load = Load::of(run, &findings.states, Resend::Nothing);
    let wanted: HashSet<_> = policy
        .wanted
        .iter()
        .filter_map(|wanted| wanted.point_in(run))
        .collect();
    load.leave_out(|point| !wanted.contains(point));
    load.forbid_moves();
    Ok(load)
}

fn check_flags(args: &Args, name: &str) -> Result<()> {
    if args.each.is_empty() && args.each_from.is_none() {
        let hint = format!(
            "add them, as in --each LR=1e-5; `ct rerun {name}` sends the points that failed"
        );
        return Err(Error::usage(format!("`ct run {name}` needs new values")).hint(hint));
    }
    let its_own = [
        ("a file", !args.files.is_empty()),
        ("-t", !args.targets.is_empty()),
        ("--as", args.name.is_some()),
        ("--branch", args.branch.is_some()),
        ("--chain", args.chain),
        ("--spread", args.spread),
        ("--no-pin", args.no_pin),
        ("--check", args.check),
        ("--again", args.afresh.again),
    ];
    match its_own.into_iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => {
            let message = format!(
                "{flag} does not go with `ct run {name}`, which adds points like the run's own"
            );
            Err(Error::usage(message)
                .hint("write the whole command: `ct run HOST FILE --each … --as NAME`"))
        }
        None => Ok(()),
    }
}

/// `--each lr=1` beside the run's LR would send the whole run again.
fn check_names(run: &Run, options: &Options) -> Result<()> {
    let own = run.steps.iter().flat_map(|step| step.spec.env.keys());
    let own = own.unique().collect_vec();
    for name in options.rows[0].keys().filter(|name| !own.contains(name)) {
        if let Some(meant) = own.iter().find(|own| own.eq_ignore_ascii_case(name)) {
            let message = format!("{} has no value {name}", run.id);
            return Err(Error::usage(message).hint(format!("did you mean {meant}?")));
        }
    }
    Ok(())
}

fn code_of(origin: &Origin) -> CodeOfPoints {
    CodeOfPoints {
        commit: origin.commit.clone(),
        branch: Some(origin.branch.clone()),
        is_snapshot: origin.is_snapshot,
    }
}

fn note_if_code_has_moved(ui: &Ui, run: &Run, code: &CodeOfPoints, origin: &Origin) {
    if code.commit != origin.commit {
        ui.note(&format!(
            "new points run {}, as {} did; --latest takes {origin}, which is now {}",
            code.commit.short(),
            run.id,
            origin.commit.short()
        ));
    }
}
