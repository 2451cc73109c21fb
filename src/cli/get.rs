//! `ct get`

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::flags::Answers;
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed, sift};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job_id::JobId;
use crate::model::track::reference::JobRef;
use crate::model::units::count;
use crate::monitor::{Tracking, resolve};
use crate::remote::files::{self, Base, RemoteFile};
use crate::ssh::Ssh;
use crate::ssh::fan_out::fan_out;
use crate::ssh::frame::Event;
use crate::store::download::{self, Destination, Download};
use crate::store::records::Records;
use crate::view::progress::Progress;
use crate::view::{self, text};
use crate::workspace::Workspace;

/// Copy results to this computer
#[derive(clap::Args)]
#[command(after_help = "\
Files keep their paths below the destination. Unchanged ones are skipped, and a
file that git tracks here is never written over.

Examples:
  ct get hpc1:results                     a folder in the clone
  ct get 'hpc1:runs/*/metrics.json' -o from-hpc1
  ct get hpc1:4821:model.pt               from that job's folder, pinned or not")]
pub struct Args {
    /// HOST:PATH from the clone, or HOST:ID:PATH from a job's folder
    #[arg(required = true, value_name = "HOST:PATH")]
    sources: Vec<String>,
    /// The destination
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    #[command(flatten)]
    pub answers: Answers,
}

struct Source {
    host: Host,
    job: Option<JobId>,
    pattern: RemotePath,
    /// The clone, or home on a host that has none.
    folder: RemotePath,
}

type Copy = (RemoteFile, PathBuf);

fn source(workspace: &Workspace, records: Option<&Records>, typed: &str) -> Result<Source, Error> {
    let malformed = || {
        Error::new(ErrorKind::Usage, format!("{typed:?} is not HOST:PATH"))
            .hint("write hpc1:results, or hpc1:4821:results")
    };
    let (host, rest) = typed.split_once(':').ok_or_else(malformed)?;
    let (host, job, path) = match rest
        .split_once(':')
        .and_then(|(id, path)| Some((id.parse().ok()?, path)))
    {
        _ if host == "last" => resolve::reference(workspace, &[host.to_owned()])
            .map(|last| (last.host, Some(last.id), rest))?,
        Some((id, path)) => (workspace.host(host)?, Some(id), path),
        None => (workspace.host(host)?, None, rest),
    };
    let folder = records
        .and_then(|records| records.file.clone_on(&host).ok())
        .cloned()
        .map_or("~".parse(), Ok)?;
    Ok(Source {
        pattern: path.parse().map_err(|_| malformed())?,
        host,
        job,
        folder,
    })
}

fn list(tracking: &Tracking, source: &Source) -> Result<Vec<RemoteFile>, Error> {
    let Source { host, pattern, .. } = source;
    let mut workdir = None;
    if let Some(id) = &source.job {
        let jobs = or_rehearsed(tracking.job(&JobRef::new(host, id)), Vec::new)?;
        workdir = jobs
            .into_iter()
            .find_map(|job| job.paths.workdir)
            .filter(|folder| folder.starts_with('/'));
    }
    let base = workdir
        .as_deref()
        .map_or(Base::Configured(&source.folder), Base::Exact);
    let mut listing = tracking
        .ssh
        .ask(host, &files::list_script(&base, pattern), |reply| {
            files::parse_listing(reply, pattern)
        })?;
    if let Some(words) = &listing.complaint {
        view::warn_of(
            &Error::new(
                ErrorKind::NoFile,
                format!("part of {pattern} cannot be read"),
            )
            .quoting(words)
            .on(host),
        );
    }
    if listing.files.is_empty() {
        let pinned =
            tracking.history.all().iter().rfind(|sent| {
                sent.order.host == *host && sent.order.pinned && source.job.is_none()
            });
        let hint = match pinned {
            _ if pattern.to_string().parse::<JobId>().is_ok() => {
                format!("for a job's folder, write {host}:{pattern}:PATH")
            }
            Some(sent) => format!(
                "a pinned job has a folder of its own: `ct get {}:{pattern}`",
                sent.reference()
            ),
            None => format!("`ct sh {host} -- ls` shows what is there"),
        };
        let folder = workdir.unwrap_or_else(|| source.folder.to_string());
        return Err(Error::new(
            ErrorKind::NoFile,
            format!("no file matches {pattern} in {folder}"),
        )
        .hint(hint)
        .on(host));
    }
    listing.files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(listing.files)
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let project = workspace.find_project()?;
    let records = project
        .as_ref()
        .map(|(project, _)| Records::read(project))
        .transpose()?;
    let sources: Vec<_> = args
        .sources
        .iter()
        .map(|typed| source(workspace, records.as_ref(), typed))
        .collect::<Result<_, _>>()?;
    let (tracking, mut destination, mut errors) = (
        Tracking::new(workspace)?,
        Destination::new(&args.output)?,
        Vec::new(),
    );
    let mut hosts: Vec<&Host> = sources.iter().map(|source| &source.host).collect();
    hosts.sort();
    hosts.dedup();
    // One host's sources in turn, since sshd allows few sessions.
    let listings = fan_out(hosts, |host| {
        (
            host,
            sources
                .iter()
                .filter(|source| source.host == *host)
                .map(|source| list(&tracking, source))
                .collect::<Vec<_>>(),
        )
    });

    let (mut claimed, mut unchanged, mut copies) = (HashMap::new(), 0, Vec::new());
    for (host, listings) in listings {
        let (mut wanted, mut refused) = (Vec::<Copy>::new(), BTreeMap::<_, Vec<_>>::new());
        for file in sift(listings, &mut errors).into_iter().flatten() {
            let path = match destination.place(&file.name)? {
                Ok(path) => path,
                Err(why) => {
                    refused.entry(why).or_default().push(file.name);
                    continue;
                }
            };
            match claimed.insert(path.clone(), (host, file.path.clone())) {
                Some((other, remote)) if (other, &remote) == (host, &file.path) => {}
                Some((other, remote)) => {
                    let message = format!(
                        "{} was not copied: {other}:{remote} goes to the same place",
                        file.name
                    );
                    errors.push(
                        Error::new(ErrorKind::Local, message)
                            .hint("get each into its own folder with -o DIR")
                            .on(host),
                    );
                }
                None if download::is_unchanged(&path, file.size, file.modified) => unchanged += 1,
                None => {
                    if download::is_newer(&path, file.modified) {
                        view::warn(format!(
                            "{} is newer here, and the copy from {host} replaces it",
                            file.name
                        ));
                    }
                    wanted.push((file, path));
                }
            }
        }
        for (why, names) in refused {
            let error = Error::new(
                ErrorKind::Local,
                format!("not copied, since {why}: {}", text::some_of(names)),
            );
            errors.push(error.hint("choose another folder with -o DIR").on(host));
        }
        copies.push((host, wanted));
    }
    if workspace.is_dry {
        let mut all = copies
            .iter()
            .flat_map(|(host, wanted)| wanted.iter().map(move |(file, _)| (host, file)));
        all.try_for_each(|(host, file)| {
            view::line(format!(
                "would copy {host}:{} ({})",
                file.name,
                text::bytes(file.size)
            ))
        })?;
        return Ok(errors.into());
    }
    let (progress, ssh) = (Progress::new(), &workspace.ssh);
    let (mut files, mut bytes) = (0, 0);
    for (copied, problems) in fan_out(&copies, |(host, wanted)| copy(ssh, host, wanted, &progress))
    {
        files += copied.len();
        bytes += copied.iter().sum::<u64>();
        errors.extend(problems);
    }
    if files + unchanged > 0 {
        view::note(format!(
            "copied {} ({}); {unchanged} unchanged",
            count(files, "file"),
            text::bytes(bytes)
        ));
    }
    if let Some((project, _)) = &project
        && let Some((file, path)) = copies
            .iter()
            .flat_map(|(_, wanted)| wanted)
            .max_by_key(|(file, _)| file.size)
        && path.starts_with(project.repo.top())
        && !project.repo.git.is_ignored(&path.to_string_lossy())
    {
        view::warn(format!(
            "git does not ignore {}, so `ct push` would commit it",
            file.name
        ));
    }
    Ok(errors.into())
}

/// Returns the size of each file that arrived whole.
fn copy(
    ssh: &Ssh,
    host: &Host,
    mut wanted: &[Copy],
    progress: &Progress,
) -> (Vec<u64>, Vec<Error>) {
    let line = progress.bytes(
        host,
        wanted
            .iter()
            .fold(0, |sum, (file, _)| file.size.saturating_add(sum)),
    );
    let (mut copied, mut errors) = (Vec::new(), Vec::new());
    while !wanted.is_empty() {
        let (script, count) = files::read_script(wanted.iter().map(|(file, _)| file));
        let (mut batch, mut current) = (wanted[..count].iter(), None);
        let ended = ssh.stream(host, &script, &mut |event| {
            match (event, current.take()) {
                (Event::Open { .. }, _) => {
                    current = batch
                        .next()
                        .map(|(file, path)| (file, Download::start(path)));
                    current.iter().for_each(|(file, _)| line.say(&file.name));
                }
                (Event::Data(data), Some((file, download))) => {
                    line.advance(data.len());
                    current = Some((
                        file,
                        download.and_then(|mut download| download.write(data).map(|()| download)),
                    ));
                }
                (Event::Close { status: 0, .. }, Some((file, download))) => {
                    match download.and_then(|download| download.keep(file.modified)) {
                        Ok(()) => copied.push(file.size),
                        Err(error) if error.kind == ErrorKind::Disk => return Err(error),
                        Err(error) => errors.push(error),
                    }
                }
                (Event::Close { complaint, .. }, Some((file, _))) => {
                    errors.push(
                        Error::new(ErrorKind::NoFile, format!("cannot read {}", file.name))
                            .quoting(&complaint)
                            .on(host),
                    );
                }
                _ => {}
            }
            Ok(())
        });
        wanted = if ended.is_ok() { &wanted[count..] } else { &[] };
        errors.extend(ended.err());
    }
    (copied, errors)
}
