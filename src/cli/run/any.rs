//! `ct run any`: the target that expects to start the files first.

use super::files::FileFinder;
use super::{Args, Choice, check};
use crate::cli::sending;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::facts::Origin;
use crate::model::plan::grid::Point;
use crate::remote::check::Forecast;
use crate::send::check::Checked;
use crate::send::{Contact, Revision};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::check::Checks;
use crate::view::{Stream, Ui};
use crate::workspace::Workspace;

/// Estimates of "now" differ by this much, and then the first target wins.
const NOW_SECONDS: i64 = 3;

pub struct Chosen {
    pub host: Host,
    pub origin: Origin,
}

pub fn choose(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    records: &mut Records,
    choice: &Choice,
    listed: &[Point],
    revision: &Revision,
) -> Result<Chosen> {
    let mut surveyed = sending::survey(
        ui,
        workspace,
        records,
        &choice.hosts,
        revision,
        Contact::Assume,
    )?;
    super::warn_about_unpushed_work(ui, workspace, args, records, &mut surveyed.origin)?;
    let origin = surveyed.origin.clone();
    if let Some(host) = first_choice(args, records) {
        ui.note(&format!(
            "this command was interrupted, and still means {host}; --again starts afresh"
        ));
        return Ok(Chosen { host, origin });
    }
    let on_origin = records.sbatch_files(&origin.commit)?;
    let facts = surveyed.facts(records, &on_origin);
    let finder = FileFinder {
        records,
        facts: &facts,
        hosts: &choice.hosts,
    };
    let mut errors = Vec::new();
    let checked = check::ask(workspace, args, &finder, &choice.files, listed, &mut errors)?;
    let best = earliest(&checked, &choice.hosts, &finder, &args.files);
    if !workspace.is_echo() {
        ui.table_to(Stream::Stderr, &Checks::new(checked).table())?;
    }
    // The job can go elsewhere, and an exit status of 1 would invite a second one.
    ui.warn_of_all(&errors);
    let Some(host) = best else {
        let error = Error::new(
            ErrorKind::Sbatch,
            "no cluster would take it, so nothing was sent",
        );
        return Err(error.hint(
            "Slurm's test refuses some jobs that would only wait; naming a cluster sends it anyway",
        ));
    };
    if !workspace.is_echo() {
        ui.note(&format!(
            "{host} expects to start it first; this is Slurm's estimate, not a promise"
        ));
    }
    Ok(Chosen { host, origin })
}

fn first_choice(args: &Args, records: &Records) -> Option<Host> {
    let run = args.afresh.interrupted_run(records, &args.key_of_any())?;
    Some(run.steps.first()?.spec.host.clone())
}

/// Among the hosts that have all the files and take them. The file that starts last counts.
fn earliest(
    checked: &[Checked],
    hosts: &[Host],
    finder: &FileFinder,
    names: &[String],
) -> Option<Host> {
    let wait_on = |host: &Host| {
        let mut longest = None;
        for Checked { forecast, .. } in checked.iter().filter(|checked| checked.file.host == *host)
        {
            let Forecast::Accepted {
                seconds_until_start,
                ..
            } = forecast
            else {
                return None;
            };
            longest = longest.max(Some(
                seconds_until_start.unwrap_or(i64::MAX).max(NOW_SECONDS),
            ));
        }
        longest.filter(|_| finder.has_all(host, names))
    };
    let waits = hosts.iter().filter_map(|host| Some((wait_on(host)?, host)));
    waits.min().map(|(_, host)| host.clone())
}
