//! `ct run any`: the target that expects to start the files first.

use super::check;
use super::choice::{Choice, Files};
use super::files::FileFinder;
use super::options::Options;
use crate::cli::sending;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::plan::facts::Origin;
use crate::remote::check::{Forecast, NOW_SECONDS};
use crate::send::check::Checked;
use crate::send::{Contact, Revision};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::check::Checks;
use crate::workspace::Workspace;

pub struct Chosen {
    pub host: Host,
    pub origin: Origin,
}

pub fn choose(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    records: &mut Records,
    choice: &Choice,
    revision: &Revision,
) -> Result<Chosen> {
    let surveyed = super::survey(
        ui,
        workspace,
        options,
        records,
        &choice.hosts,
        revision,
        Contact::Assume,
    )?;
    let origin = surveyed.origin.clone();
    if let Some(host) = first_choice(options, choice, records) {
        sending::note_first_meaning(ui, host.as_str());
        return Ok(Chosen { host, origin });
    }
    let on_origin = records.sbatch_files(&origin.commit)?;
    let finder = FileFinder {
        records,
        facts: &surveyed.facts(records, &on_origin),
        hosts: &choice.hosts,
    };
    let mut errors = Vec::new();
    let checked = check::ask(workspace, options, &finder, &choice.files, &mut errors)?;
    let best = earliest(&checked, &finder, &choice.files);
    ui.report_table(&Checks::new(checked).table());
    // The job can go elsewhere, and an exit status of 1 would invite a second one.
    ui.warn_of_all(&errors);
    let host = best.ok_or_else(sending::spread::no_cluster_error)?;
    ui.report(&format!(
        "{host} expects to start it first; this is Slurm's estimate, not a promise"
    ));
    Ok(Chosen { host, origin })
}

fn first_choice(options: &Options, choice: &Choice, records: &Records) -> Option<Host> {
    let typed = options.invocation(choice.words_of_any()?);
    let earlier = records.runs.outbox.repeated_by(&typed)?;
    let mut steps = earlier.run.steps.iter().rev();
    let step = steps.find(|step| earlier.command.points.contains(&step.point))?;
    Some(step.spec.host.clone())
}

/// Among the hosts that have all the files and take them. Of those that say "now", the first.
fn earliest(checked: &[Checked], finder: &FileFinder, files: &Files) -> Option<Host> {
    let mut waits = Vec::new();
    for host in finder.hosts {
        if matches!(files, Files::Named(names) if finder.all_on(host, names).is_some()) {
            waits.extend(longest_wait(checked, host).map(|seconds| (seconds, host)));
        }
    }
    waits.into_iter().min().map(|(_, host)| host.clone())
}

/// The file that starts last counts. `None` if the host refuses one.
fn longest_wait(checked: &[Checked], host: &Host) -> Option<i64> {
    let mut longest = None;
    for checked in checked.iter().filter(|checked| checked.file.host == *host) {
        let Forecast::Accepted(start) = &checked.forecast else {
            return None;
        };
        longest = longest.max(Some(
            start.seconds_from_now.unwrap_or(i64::MAX).max(NOW_SECONDS),
        ));
    }
    longest
}
