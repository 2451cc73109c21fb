//! `ct run`

mod all;
mod any;
mod args;
mod check;
mod choice;
mod files;
mod grow;
mod options;
mod request;
mod spread;

pub use self::args::Args;
use self::choice::{Choice, Files};
use self::files::FileFinder;
use self::options::Options;
use self::request::Requester;
use self::spread::FilesByHost;
use super::{Done, large_files, sending, slurm_habits};
use crate::git::Repo;
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, Host};
use crate::model::plan::facts::Origin;
use crate::model::plan::points::SweepKind;
use crate::model::project::ledger::SbatchFile;
use crate::model::words::first_of;
use crate::send::{self, Contact, Findings, Inquiry, Revision, Surveyed};
use crate::sink::Sink;
use crate::ssh::fan_out::side_by_side;
use crate::store::records::Records;
use crate::view::files::warn_of_what_is_left_out;
use crate::view::{self, Ui};
use crate::workspace::local_work::Edits;
use crate::workspace::{Workspace, select};

const MOST_NEW_FILES: usize = 20;

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let options = &Options::of(args)?;
    ui.warn_of_all(args.overrides.export_warning().as_slice());
    if let Some(name) = args.target.as_deref().filter(|word| word.starts_with('@')) {
        return grow::run(ui, workspace, args, options, name);
    }
    let project = workspace
        .project()
        .map_err(|error| slurm_habits::explain_p(workspace, error))?;
    let after = select::jobs(workspace, options.after_words);
    let mut records = Records::lock(&project)?;
    let mut choice = Choice::of(
        args,
        after.as_deref().unwrap_or_default(),
        workspace,
        &records,
    )?;
    let branch = options.branch.unwrap_or(&records.file.branch);
    let mut revision = revision(ui, workspace, options, &records, branch)?;
    if args.spread && !choice.is_any {
        return Err(Error::usage("--spread goes with `run any`")
            .hint("write `ct run any FILE --each … --spread`"));
    }
    if choice.is_any && !args.check && !args.spread {
        let chosen = any::choose(ui, workspace, options, &mut records, &choice, &revision)?;
        choice.hosts = vec![chosen.host];
        revision = Revision::Known(chosen.origin);
    }

    let contact = if args.check || args.answers.dry_run {
        Contact::Assume
    } else {
        Contact::Survey
    };
    let mut surveyed = survey(
        ui,
        workspace,
        options,
        &mut records,
        &choice.hosts,
        &revision,
        contact,
    )?;
    let on_origin = records.sbatch_files(&surveyed.origin.commit)?;
    let finder = FileFinder {
        records: &records,
        facts: &surveyed.facts(&records, &on_origin),
        hosts: &choice.hosts,
    };
    if args.check {
        return check::run(ui, workspace, options, &finder, &choice.files);
    }
    let mut spread_files = None;
    let files = if args.spread {
        let by_host = FilesByHost::find(&finder, &args.file_names(), options.kind)?;
        Some(spread_files.insert(by_host).first().to_vec())
    } else {
        files_to_send(ui, workspace, options, &finder, &choice.files)?
    };
    let Some(files) = files else {
        return Ok(sending::cancel(
            ui,
            options.afterwards,
            surveyed.findings.errors,
        ));
    };

    let requester = Requester {
        ui,
        workspace,
        options,
        choice: &choice,
        files: &files,
    };
    let Some(mut request) = requester.request(&mut records, &mut surveyed, after)? else {
        return Ok(sending::cancel(
            ui,
            options.afterwards,
            surveyed.findings.errors,
        ));
    };
    let facts = surveyed.facts(&records, &on_origin);
    if let Some(files) = &spread_files {
        let finder = FileFinder {
            records: &records,
            facts: &facts,
            hosts: &choice.hosts,
        };
        ui.warn_of_all(&surveyed.findings.errors);
        spread::share_out(ui, workspace, options, &finder, files, &mut request)?;
    }
    let Some(mut plan) = sending::plan(ui, workspace, options.answers, &mut request, &facts)?
    else {
        return Ok(sending::cancel(
            ui,
            options.afterwards,
            surveyed.findings.errors,
        ));
    };
    let errors = surveyed.errors_with(&plan);
    sending::tell_of_omissions(ui, &plan, &errors);
    view::left_alone::tell_of_others(ui, &plan, &surveyed.origin.commit);
    if options.answers.dry_run {
        view::left_alone::tell_of_not_asked(ui, &plan);
        return Ok(sending::show_only(
            ui,
            &plan,
            &facts,
            options.afterwards,
            errors,
        ));
    }
    let is_agreed = match choice.files {
        Files::New => all::confirm(ui, workspace, options.answers, &mut plan, &facts, &errors)?,
        _ => sending::confirm(ui, workspace, options.answers, &plan, &facts)?,
    };
    if !is_agreed {
        return Ok(sending::cancel(ui, options.afterwards, errors));
    }
    sending::submit_plan(
        ui,
        workspace,
        options.answers,
        options.afterwards,
        records,
        surveyed,
        &plan,
    )
}

fn revision(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    records: &Records,
    branch: &Branch,
) -> Result<Revision> {
    let branch = branch.clone();
    if !options.is_wip {
        return Ok(Revision::TipOf(branch));
    }
    let large = records.project.repo.git.large_changes()?;
    large_files::confirm(ui, workspace, options.answers, &large, "send")?;
    Ok(Revision::WorkTree(branch))
}

/// Also says what the clusters will not see, or under `--wip` which files they see for the first time.
fn survey(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    records: &mut Records,
    hosts: &[Host],
    revision: &Revision,
    contact: Contact,
) -> Result<Surveyed> {
    let repo = &records.project.repo;
    let git = &repo.git;
    let inquiry = Inquiry {
        hosts,
        revision,
        contact,
        claim: options.claim(&records.runs.outbox),
    };
    let is_of_origin = matches!(revision, Revision::TipOf(_));
    let (surveyed, edits) = side_by_side(
        || send::survey(workspace, records, inquiry, Findings::default()),
        || is_of_origin.then(|| Edits::of(git)),
    );
    let mut surveyed = surveyed?;
    let origin = &mut surveyed.origin;
    if let Some(edits) = &edits {
        sending::warn_about_unpushed_work(ui, workspace, options.answers, repo, edits, origin)?;
    }
    if matches!(revision, Revision::WorkTree(_)) {
        list_new_files(ui, options, repo, origin)?;
    }
    Ok(surveyed)
}

fn list_new_files(ui: &Ui, options: &Options, repo: &Repo, origin: &Origin) -> Result<()> {
    let added = repo.git.files_added_by(&origin.commit)?;
    if !added.is_empty() {
        let most = if options.answers.dry_run {
            usize::MAX
        } else {
            MOST_NEW_FILES
        };
        let way = if added.len() > most {
            "; -n lists them all"
        } else {
            ""
        };
        ui.note(&format!(
            "new in the snapshot: {}{way}",
            first_of(most, added)
        ));
    }
    Ok(())
}

/// `None` if the user selects no file.
fn files_to_send(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    finder: &FileFinder,
    files: &Files,
) -> Result<Option<Vec<SbatchFile>>> {
    let facts = finder.facts;
    match files {
        Files::New => {
            warn_of_what_is_left_out(ui, facts.files, finder.records, &facts.origin.commit)?;
            Ok(Some(finder.offered()))
        }
        // A chain may come back to a file.
        Files::Named(names) if options.kind == SweepKind::Chain => finder.named(names).map(Some),
        Files::Named(names) => finder.named_once(names).map(Some),
        Files::Unnamed if options.answers.dry_run => finder.all_or_error().map(Some),
        Files::Unnamed => finder.selected(ui, workspace),
    }
}
