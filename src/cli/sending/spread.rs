//! What the commands show and do for a run that is spread over clusters.

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::run::Run;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Destinations;
use crate::send::Findings;
use crate::send::prospects::{Changes, Prospects};
use crate::store::records::Records;
use crate::view::{self, Ui};
use crate::workspace::Workspace;

/// Where the points of `load` are to go, by what the run's clusters say.
pub fn place(
    ui: &Ui,
    workspace: &Workspace,
    records: &Records,
    findings: &Findings,
    run: &Run,
    mut load: Load,
    changes: Changes,
) -> Result<Destinations> {
    if !load.has_choice() {
        return Ok(Destinations::new());
    }
    let mut hosts = run.spread_over.clone();
    hosts.retain(|host| !findings.errors.iter().any(|error| error.is_about(host)));
    let prospects = Prospects::for_run(&workspace.runner, records, run, &hosts, changes)?;
    ui.warn_of_all(&prospects.warnings);
    prospects.add_to(&mut load);
    let destinations = load.placing.destinations();
    if destinations.is_empty() && !load.placing.loose.is_empty() {
        return Err(no_cluster_error());
    }
    tell_of_split(ui, &load, &destinations);
    Ok(destinations)
}

pub fn tell_of_split(ui: &Ui, load: &Load, destinations: &Destinations) {
    ui.report_table(&view::split::table(&load.placing.clusters, destinations));
}

pub fn no_cluster_error() -> Error {
    let hint =
        "Slurm's test refuses some jobs that would only wait; naming a cluster sends it anyway";
    Error::new(
        ErrorKind::Sbatch,
        "no cluster would take it, so nothing was sent",
    )
    .hint(hint)
}
