//! `ct run any --spread`: gives each point the file of the cluster that it is to go to.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::files::FileFinder;
use super::options::Options;
use crate::cli::sending::spread::{no_cluster_error, tell_of_split};
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::plan::facts::Facts;
use crate::model::plan::points::{SweepKind, WantedPoint};
use crate::model::plan::request::{Pinning, Request, Work};
use crate::model::plan::select::{Resend, select};
use crate::model::project::ledger::SbatchFile;
use crate::model::run::ids::PointId;
use crate::model::run::values;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Parcel;
use crate::model::track::states::JobStates;
use crate::send::prospects::Prospects;
use crate::view::Ui;
use crate::workspace::Workspace;

/// The named files of each cluster that has them all, in the order of their names.
pub struct FilesByHost(BTreeMap<Host, Vec<SbatchFile>>);

impl FilesByHost {
    pub fn find(finder: &FileFinder, names: &[String], kind: SweepKind) -> Result<Self> {
        // This explains a name that no cluster has.
        finder.named(names)?;
        let mut by_host = BTreeMap::new();
        for host in finder.hosts {
            let Some(mut files) = finder.all_on(host, names) else {
                continue;
            };
            if kind != SweepKind::Chain {
                files = files
                    .into_iter()
                    .unique_by(|file| file.key.clone())
                    .collect();
            }
            by_host.insert(host.clone(), files);
        }
        if by_host.is_empty() {
            return Err(
                Error::usage("no cluster has all of these files").hint("spread each on its own")
            );
        }
        Ok(Self(by_host))
    }

    /// They stand for the others' until the points are shared out.
    pub fn first(&self) -> &[SbatchFile] {
        self.0.values().next().map_or(&[], Vec::as_slice)
    }

    fn counterpart(&self, file: &SbatchFile, host: &Host) -> Option<SbatchFile> {
        let position = self.first().iter().position(|own| own.key == file.key)?;
        self.0.get(host)?.get(position).cloned()
    }
}

pub fn share_out(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    finder: &FileFinder,
    files: &FilesByHost,
    request: &mut Request,
) -> Result<()> {
    let facts = finder.facts;
    request.run.spread_over = files.0.keys().cloned().collect();
    let due = points_to_send(request, facts.states);
    let mut load = Load::of(&request.run, facts.states, Resend::Nothing);
    load.forbid_moves();
    let Work::Files(work) = &mut request.work else {
        return Ok(());
    };
    let known = request.run.points();
    let host_of = |id: &PointId| Some(known.get(id)?.last_sent()?.spec.host.clone());
    load.placing.loose = parcels_of(&work.points, &due, host_of);
    if load.placing.loose.is_empty() {
        return Ok(());
    }

    let mut asked = files.0.values().flatten().cloned().collect_vec();
    asked.retain(|file| facts.surveys.contains_key(&file.key.host));
    let dirty = dirty_clones(options, facts);
    asked.retain(|file| !dirty.iter().any(|error| error.is_about(&file.key.host)));
    ui.warn_of_all(&dirty);
    let flags = values::fill_options(&options.settings.options, &options.rows[0]);
    let prospects = Prospects::ask(
        &workspace.runner,
        finder.records,
        &facts.origin.commit,
        &asked,
        &flags,
    );
    ui.warn_of_all(&prospects.warnings);
    prospects.add_to(&mut load);
    let mut destinations = load.placing.destinations();
    if destinations.is_empty() {
        return Err(no_cluster_error());
    }
    tell_of_split(ui, &load, &destinations);
    // The planner says why such a chain cannot go on.
    for parcel in &load.placing.loose {
        if let Some(home) = &parcel.home {
            destinations.extend(parcel.points.iter().map(|id| (id.clone(), home.clone())));
        }
    }
    for point in &mut work.points {
        let Some(host) = destinations.get(&point.id) else {
            continue;
        };
        let message = format!(
            "the chain of {} has begun on {host}",
            point.file.key.path.script_name()
        );
        let error = || Error::usage(message).hint(format!("add {host} to -t"));
        point.file = files.counterpart(&point.file, host).ok_or_else(error)?;
    }
    Ok(())
}

/// Those in which the jobs could not run.
fn dirty_clones(options: &Options, facts: &Facts) -> Vec<Error> {
    if options.settings.allows_dirty || options.is_wip || options.pinning == Pinning::Always {
        return Vec::new();
    }
    let surveys = facts.surveys.iter();
    surveys
        .filter_map(|(host, survey)| survey.position.dirty_error(host))
        .collect()
}

fn points_to_send(request: &Request, states: &JobStates) -> HashSet<PointId> {
    let due = select(&request.run, states, &request.policy).due;
    let mut ids: HashSet<_> = due.iter().map(|due| due.step.point.clone()).collect();
    if let Work::Files(work) = &request.work {
        let new = work.points.iter().filter(|point| point.is_new);
        ids.extend(new.map(|point| point.id.clone()));
    }
    ids
}

/// A chain stays with those of its links that are not sent again.
fn parcels_of(
    points: &[WantedPoint],
    due: &HashSet<PointId>,
    host_of: impl Fn(&PointId) -> Option<Host>,
) -> Vec<Parcel> {
    let mut parcels: Vec<Parcel> = Vec::new();
    let mut positions = Vec::new();
    for point in points {
        let position = point
            .follows
            .map_or(parcels.len(), |before| positions[before]);
        positions.push(position);
        if position == parcels.len() {
            parcels.push(Parcel::default());
        }
        let parcel = &mut parcels[position];
        if due.contains(&point.id) {
            parcel.points.push(point.id.clone());
            parcel.jobs += 1;
        } else {
            parcel.home = parcel.home.take().or(host_of(&point.id));
        }
    }
    parcels.retain(|parcel| parcel.jobs > 0);
    parcels
}
