//! `ct init PATH`: a project's targets, its ledger and its files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use jiff::Timestamp;

use super::Args;
use super::clones::CloneMaker;
use crate::cli::Done;
use crate::cli::flags::Answers;
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::project::ledger::SbatchFile;
use crate::model::project::patterns::ScriptPattern;
use crate::model::words::{count, some_of};
use crate::remote::cloning::Upstream;
use crate::send::clean_addresses;
use crate::sink::Sink;
use crate::store::project_file::NAME;
use crate::store::records::Records;
use crate::store::{config, ignore};
use crate::view::Ui;
use crate::view::prompt::Enter;
use crate::workspace::Workspace;
use crate::workspace::journals::exchange_with;

pub fn set_up(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    repo: Repo,
    clusters: &[Host],
) -> Result<Done> {
    let answers = &args.answers;
    let named = named_targets(&args.targets, clusters)?;
    let branch = repo.require_branch()?;
    let origin = workspace.fetch_origin(&repo, &branch)?;
    let upstream = Upstream {
        url: repo.git.url_of(&origin.remote)?,
        branch,
        first_commit: repo.git.first_commit(&origin.commit)?,
    };
    let project = workspace.project_of(repo);
    let mut records = Records::lock(&project)?;
    let on_origin = records.sbatch_files(&origin.commit)?;
    let hosts = hosts_of_project(ui, &records, clusters, &named, &on_origin)?;

    let mut errors = Vec::new();
    let maker = CloneMaker {
        ui,
        workspace,
        answers,
        upstream: &upstream,
        origin: &origin,
        records: &records,
    };
    let clones = maker.find_or_make(&hosts, &mut errors)?;
    interrupt::check()?;
    let targets: Vec<_> = clones.iter().map(|clone| maker.target_for(clone)).collect();
    let with_clone: Vec<_> = clones.iter().map(|clone| clone.host.clone()).collect();
    let mut added = Vec::new();
    for (clone, target) in clones.into_iter().zip(targets) {
        let old = records.file.targets.insert(clone.host.clone(), target);
        if old.is_none() {
            added.push(clone.host);
        }
    }
    clean_addresses(workspace, &records, &origin.remote, &with_clone)?;
    if records.file.targets.is_empty() {
        let error = Error::new(
            ErrorKind::NoClone,
            "no cluster has a clone, so nothing was written",
        );
        errors.push(error.hint("run `ct init .` again once a cluster can have one"));
        return Ok(Done::with_errors(errors));
    }
    records.file.branch = upstream.branch;
    if !answers.dry_run {
        records.reconsider_journals();
        errors.extend(exchange_with(workspace, &mut records, &with_clone, None)?.errors);
    }
    let mut skipped = start_ledger(&mut records, &on_origin, &added)?;
    skipped += offer_other_extensions(ui, workspace, answers, &mut records, &origin.commit)?;

    let marked = format!("{} on origin marked skipped", count(skipped, "sbatch file"));
    if workspace.is_read_only() {
        ui.note(&format!("would write {NAME}, with {marked}"));
    } else {
        save(ui, workspace, &mut records)?;
        let anyway = if skipped > 0 {
            "; `ct run HOST FILE` sends one anyway"
        } else {
            ""
        };
        ui.note(&format!("{marked}{anyway}"));
        ui.next_step("write an sbatch file, then `ct push` and `ct run all`");
    }
    Ok(Done::with_errors(errors))
}

fn named_targets(names: &[String], clusters: &[Host]) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for name in names
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty())
    {
        let Some(host) = clusters.iter().find(|host| host.as_str() == name) else {
            let error = Error::new(
                ErrorKind::NoHost,
                format!("{name} is not one of your clusters"),
            )
            .hint("`ct init` chooses them from your ssh config");
            return Err(error.suggesting(name, clusters.iter().map(Host::as_str)));
        };
        hosts.push(host.clone());
    }
    Ok(hosts)
}

/// Returns how many files it marked skipped.
fn offer_other_extensions(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    records: &mut Records,
    commit: &ObjectId,
) -> Result<usize> {
    let left_out = records.left_out_scripts(commit)?;
    let extensions: BTreeSet<_> = left_out.iter().map(RepoPath::extension).collect();
    let patterns: Vec<_> = extensions
        .into_iter()
        .map(ScriptPattern::for_extension)
        .collect();
    // A project that names its scripts has left the others out on purpose.
    if patterns.is_empty() || records.file.shared.scripts.is_some() {
        return Ok(0);
    }
    ui.note(&format!(
        "these have #SBATCH lines, and `ct run all` leaves them out: {}",
        some_of(&left_out)
    ));
    if !answers.are_given(workspace) && !ui.can_ask() {
        ui.note("with -y, ct adds their extensions to `scripts`");
        return Ok(0);
    }
    if !answers.confirm(
        ui,
        workspace,
        &format!("Add {} to `scripts`?", some_of(&patterns)),
        Enter::Yes,
    )? {
        return Ok(0);
    }
    ui.note(&format!("`scripts` in {NAME} gets {}", some_of(&patterns)));
    records.file.add_scripts(&patterns);
    let mut files = records.sbatch_files(commit)?;
    files.retain(|file| left_out.contains(&file.key.path));
    let ledger = records.ledger_or_new()?;
    for file in &files {
        ledger.skip(file, Timestamp::now());
    }
    Ok(files.len())
}

/// The clusters that are named, are in `ct.toml` or have a folder in slurm/, and the targets from before.
fn hosts_of_project(
    ui: &Ui,
    records: &Records,
    clusters: &[Host],
    named: &[Host],
    on_origin: &[SbatchFile],
) -> Result<Vec<Host>> {
    let slurm_folder = records.project.repo.top().join("slurm");
    let mut hosts = Vec::new();
    for host in clusters {
        if named.contains(host)
            || records.file.shared.has_target(host)
            || slurm_folder.join(host.as_str()).is_dir()
            || on_origin.iter().any(|file| file.key.host == *host)
        {
            hosts.push(host.clone());
        }
    }
    for target in records.file.targets.keys() {
        if !hosts.contains(target) {
            hosts.push(target.clone());
        }
    }
    if hosts.is_empty() {
        let example = clusters.first().map_or("CLUSTER", Host::as_str);
        let hint = format!(
            "name the clusters with `ct init . -t {example}`, or give each a folder such as slurm/{example}/"
        );
        return Err(Error::new(ErrorKind::Config, "no cluster has a folder in slurm/").hint(hint));
    }
    let mut folders: BTreeSet<_> = on_origin.iter().map(|file| file.key.host.clone()).collect();
    folders.extend(folders_in(&slurm_folder));
    for folder in folders.iter().filter(|folder| !hosts.contains(folder)) {
        let message = format!("slurm/{folder}/ is left out: no cluster of yours has that name");
        ui.warn(&Error::warning(message));
    }
    Ok(hosts)
}

fn folders_in(folder: &Path) -> Vec<Host> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir());
    folders
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// What is on origin when a target is added is not new. Returns how many files that is.
fn start_ledger(records: &mut Records, on_origin: &[SbatchFile], added: &[Host]) -> Result<usize> {
    let starting = match records.file.ledger {
        Some(_) => added.to_vec(),
        None => records.file.hosts(),
    };
    let ledger = records.ledger_or_new()?;
    let mut skipped = 0;
    for file in on_origin {
        if starting.contains(&file.key.host) && ledger.file_status(file).is_offered() {
            ledger.skip(file, Timestamp::now());
            skipped += 1;
        }
    }
    Ok(skipped)
}

fn save(ui: &Ui, workspace: &Workspace, records: &mut Records) -> Result<()> {
    let repo = &records.project.repo;
    // The ignore line first, so that the file is never there to be added.
    ignore::ensure_line(repo, ui)?;
    if let Err(warning) = ignore::refuse_if_tracked(repo) {
        ui.warn(&warning);
    }
    records.save_settings_and_ledger()?;

    let name = &records.file.name;
    let folder = records.project.folder();
    if let Some(other) = workspace.config()?.projects.get(name)
        && other.canonicalize().is_ok_and(|other| other != folder)
    {
        ui.warn(&Error::warning(format!(
            "`-p {name}` now means this project, not {}",
            other.display()
        )));
    }
    config::save_project(&workspace.config_file, name, folder)?;
    ui.done(&format!(
        "wrote {NAME}: project {name}, branch {}",
        records.file.branch
    ));
    Ok(())
}
