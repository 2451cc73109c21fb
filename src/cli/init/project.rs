//! `ct init PATH`: a project's targets, their clones and its ledger.

use std::path::Path;

use crate::cli::flags::Answers;
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed, sift};
use crate::model::names::Host;
use crate::model::plan::ledger::{Ledger, SbatchFile};
use crate::model::remote_path::RemotePath;
use crate::model::units::count;
use crate::remote::setup::{self, Origin};
use crate::send::local::current_branch;
use crate::ssh::fan_out::fan_out;
use crate::store::project_file::{NAME, ProjectFile, Target};
use crate::store::records::Records;
use crate::store::{config, ignore};
use crate::view::progress::Progress;
use crate::view::{self, prompt};
use crate::workspace::Workspace;

pub fn repository(path: &Path) -> Result<Repo, Error> {
    if !path.is_dir() {
        return Err(Error::new(
            ErrorKind::Local,
            format!("{} is not a folder", path.display()),
        )
        .hint("in your repository, run `ct init .`"));
    }
    Ok(Repo::discover(path)?)
}

pub fn set_up(
    workspace: &Workspace,
    repo: Repo,
    clusters: &[Host],
    answers: &Answers,
) -> Result<Done, Error> {
    let (url, branch) = (repo.git.origin_url()?, current_branch(&repo)?);
    let project = workspace.project_of(repo);
    let repo = &project.repo;
    repo.git.fetch(&branch, &workspace.ssh)?;
    let commit = repo.origin_commit(&branch)?;
    let files = repo.sbatch_files(&commit)?;
    let mut records = Records::lock(&project)?;

    let has_folder = |host: &&Host| {
        repo.top().join("slurm").join(host.as_str()).is_dir()
            || files.iter().any(|file| file.host == **host)
    };
    let mut hosts: Vec<Host> = clusters.iter().filter(has_folder).cloned().collect();
    hosts.extend(
        records
            .file
            .targets
            .keys()
            .filter(|host| !hosts.contains(host))
            .cloned()
            .collect::<Vec<_>>(),
    );
    if hosts.is_empty() {
        let example = clusters.first().map_or("CLUSTER", Host::as_str);
        return Err(Error::new(ErrorKind::Config, "no cluster has a folder in slurm/")
            .hint(format!("put a cluster's sbatch files in a folder with its ssh name, such as slurm/{example}/")));
    }
    for file in files.iter().filter(|file| !hosts.contains(&file.host)) {
        view::warn(format!(
            "slurm/{}/ is left out: no cluster of yours has that name",
            file.host
        ));
    }

    let origin = Origin {
        url: &url,
        branch: &branch,
        first_commit: &repo.git.first_commit(&commit)?,
    };
    let mut errors = Vec::new();
    let clones = find_or_make_clones(
        workspace,
        &origin,
        &records.file,
        &hosts,
        answers,
        &mut errors,
    )?;
    interrupt::check()?;
    let added: Vec<Host> = clones
        .iter()
        .map(|(host, _)| host.clone())
        .filter(|host| !records.file.targets.contains_key(host))
        .collect();
    records.file.targets.extend(
        clones
            .into_iter()
            .map(|(host, path)| (host, Target { path })),
    );
    records.file.branch = branch.clone();
    let skipped = start_ledger(&mut records.file, &files, &added);
    if workspace.is_dry {
        view::note(format!(
            "would write {NAME}, with {} on origin marked skipped",
            count(skipped, "sbatch file")
        ));
        return Ok(errors.into());
    }

    // The ignore line first, so that the file is never there to be added.
    if ignore::restore_line(repo)? {
        view::note(format!("added {NAME} to .gitignore"));
    }
    ignore::refuse_if_tracked(repo).unwrap_or_else(|error| view::warn_of(&error));
    records.save_all()?;
    let (name, folder) = (&records.file.name, project.folder());
    let other = workspace
        .config()?
        .projects
        .get(name)
        .filter(|other| other.canonicalize().is_ok_and(|other| other != folder));
    other.inspect(|other| {
        view::warn(format!(
            "`-p {name}` now means this project, not {}",
            other.display()
        ))
    });
    config::save_project(&workspace.config_file, name, folder)?;
    view::note(format!("wrote {NAME}: project {name}, branch {branch}"));
    let anyway = if skipped > 0 {
        "; `ct run HOST FILE` sends one anyway"
    } else {
        ""
    };
    view::note(format!(
        "{} on origin marked skipped{anyway}",
        count(skipped, "sbatch file")
    ));
    Ok(errors.into())
}

/// What is on origin when a target is added is not new. Returns how many files that is.
fn start_ledger(file: &mut ProjectFile, files: &[SbatchFile], added: &[Host]) -> usize {
    let is_first = file.ledger.is_none();
    let ledger = file.ledger.get_or_insert_with(Ledger::started);
    let is_starting = |host| added.contains(host) || is_first && file.targets.contains_key(host);
    let old: Vec<_> = files
        .iter()
        .filter(|file| is_starting(&file.host) && ledger.standing(file).is_offered())
        .collect();
    old.iter()
        .for_each(|file| ledger.skip(file, jiff::Timestamp::now()));
    old.len()
}

fn find_or_make_clones(
    workspace: &Workspace,
    origin: &Origin,
    file: &ProjectFile,
    hosts: &[Host],
    answers: &Answers,
    errors: &mut Vec<Error>,
) -> Result<Vec<(Host, RemotePath)>, Error> {
    let (ssh, name, progress) = (&workspace.ssh, &file.name, Progress::new());
    let usual = [
        format!("~/{name}"),
        format!("~/work/{name}"),
        format!("/scratch/$USER/{name}"),
    ];
    let usual: Vec<RemotePath> = usual
        .iter()
        .map(|path| path.parse())
        .collect::<Result<_, _>>()?;
    let places = |host| file.clone_on(host).map_or(&usual[..], std::slice::from_ref);
    let found = fan_out(hosts, |host| {
        let _line = progress.line(host, "looking for a clone");
        let found = ssh
            .call(host, &setup::find_script(origin, places(host)))
            .map(|reply| setup::parse_found(&reply, places(host)));
        or_rehearsed(found, || None)
    });
    interrupt::check()?;

    let (mut clones, mut wanted) = (Vec::new(), Vec::new());
    for (host, found) in hosts.iter().zip(found) {
        match found {
            Ok(Some(path)) => {
                view::note(format!("{host}: found the clone {path}"));
                clones.push((host.clone(), path));
            }
            Ok(None) => {
                let mut path = places(host)[0].clone();
                if !answers.are_given(workspace) {
                    path = prompt::input(
                        &format!("{host} has no clone. Path for one"),
                        &path.to_string(),
                    )?
                    .trim()
                    .parse()?;
                }
                if answers.confirm(workspace, &format!("Clone to {host}:{path}?"), true)? {
                    wanted.push((host, path));
                }
            }
            Err(error) => {
                let state = if file.targets.contains_key(host) {
                    "kept as a target"
                } else {
                    "no target until you run `ct init .` again"
                };
                errors.push(Error {
                    message: format!("{}\n({state})", error.message),
                    ..error
                });
            }
        }
    }
    let progress = Progress::new();
    let is_dry_run = answers.dry_run;
    let made = fan_out(wanted, |(host, path)| {
        let line = progress.line(host, "cloning");
        if !is_dry_run {
            ssh.ask(host, &setup::clone_script(origin, &path), |reply| {
                setup::parse_cloned(reply, host)
            })?;
        }
        line.note(format!(
            "{host}: {} to {path}",
            if is_dry_run { "would clone" } else { "cloned" }
        ));
        Ok((host.clone(), path))
    });
    clones.extend(sift(made, errors));
    Ok(clones)
}
