//! Which of a run's points a `ct run` means, and which are new.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::facts::Origin;
use crate::model::project::ledger::SbatchFile;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::outbox::Interrupted;
use crate::model::run::point::{Point, Points};
use crate::model::run::spec::JobSpec;
use crate::model::run::step::Step;
use crate::model::run::values::{self, Values};
use crate::model::track::states::JobStates;

/// Under `--max`, chains go out so many at a time. Slurm cancels a job whose parent fails, so no
/// job can rely on such a one to hold it back, and a long row of them would mean many dependencies.
const CHAINS_AT_ONCE: usize = 50;

/// The files of a command, each once for each row of values.
pub struct Sweep<'a> {
    pub files: &'a [SbatchFile],
    pub rows: &'a [Values],
    /// As they were typed.
    pub args: &'a [String],
    pub kind: SweepKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SweepKind {
    /// `ct run all`, in which each cluster's file is a point of its own.
    NewFiles,
    NamedFiles,
    /// Each file waits for the one before it.
    Chain,
}

#[derive(Clone)]
pub struct WantedPoint {
    pub id: PointId,
    pub file: SbatchFile,
    pub values: Values,
    pub args: Vec<String>,
    /// In a chain, the position of the point before it.
    pub follows: Option<usize>,
    /// Nothing that the run has counts for it.
    pub is_new: bool,
    /// For a new point, one of the run's that differs only in its arguments.
    pub twin: Option<PointId>,
}

/// A script's name and some values.
type Place<'a> = (&'a str, &'a Values);

impl Sweep<'_> {
    /// File by file, so that each link of a chain goes out for all points in one call.
    pub fn points_in(&self, run: &Run) -> Vec<WantedPoint> {
        let points = run.points();
        let mut matcher = Matcher::new(&points, self.kind);
        let mut wanted = Vec::new();
        let is_chain = self.kind == SweepKind::Chain;
        let rows_at_once = if is_chain && run.max.is_some() {
            CHAINS_AT_ONCE
        } else {
            usize::MAX
        };
        for rows in self.rows.chunks(rows_at_once) {
            for (link, file) in self.files.iter().enumerate() {
                for row in rows {
                    let mut point = matcher.point_for(file, row, self.args);
                    point.follows = (is_chain && link > 0).then(|| wanted.len() - rows.len());
                    wanted.push(point);
                }
            }
        }
        for point in wanted.iter_mut().filter(|point| point.is_new) {
            point.twin = matcher.twin_of(point);
        }
        wanted
    }

    /// Whether it has one of the points of `earlier`, from the same kind of code. Without
    /// `on_any_host`, the file must be the same too.
    pub fn meets(&self, earlier: Interrupted, origin: &Origin, on_any_host: bool) -> bool {
        let rows: HashSet<_> = self.rows.iter().collect();
        // A later command may have given the points to another cluster.
        let on_any_host = on_any_host || earlier.run.commands.len() > 1;
        for Step { point, spec, .. } in &earlier.run.steps {
            let is_meant = |file: &SbatchFile| {
                spec.file() == file.key || on_any_host && is_script_of(spec, file)
            };
            if earlier.command.points.contains(point)
                && spec.snapshot == origin.is_snapshot
                && spec.branch.as_ref() == Some(&origin.branch)
                && rows.contains(&spec.env)
                && spec.args == values::fill_args(self.args, &spec.env)
                && self.files.iter().any(is_meant)
            {
                return true;
            }
        }
        false
    }
}

/// The twins that the user must decide about. Those with no values may well be meant to stand side
/// by side, as in a loop over arguments, so they count only once they have failed.
pub fn conflicts<'a>(wanted: &[WantedPoint], run: &'a Run, states: &JobStates) -> Vec<&'a JobSpec> {
    let points = run.points();
    let mut specs = Vec::new();
    for twin in wanted
        .iter()
        .filter_map(|point| points.get(point.twin.as_ref()?))
    {
        let rows = states.rows_of_point(twin);
        if !twin.spec().env.is_empty() || rows.iter().any(|row| row.state.has_failed()) {
            specs.push(&twin.newest.spec);
        }
    }
    specs
}

/// Makes each point that has a twin the next try of that twin.
pub fn replace_twins(wanted: &mut [WantedPoint]) {
    for point in wanted {
        if let Some(twin) = point.twin.take() {
            point.id = twin;
        }
    }
}

/// Another cluster's script of the same name is the same script.
fn is_script_of(spec: &JobSpec, file: &SbatchFile) -> bool {
    if spec.host == file.key.host {
        return spec.path == file.key.path;
    }
    spec.path.script_name() == file.key.path.script_name()
}

struct Matcher<'a> {
    points: &'a Points<'a>,
    kind: SweepKind,
    by_place: HashMap<Place<'a>, Vec<&'a Point<'a>>>,
    taken: HashSet<PointId>,
}

impl<'a> Matcher<'a> {
    fn new(points: &'a Points<'a>, kind: SweepKind) -> Self {
        let place_of = |point: &&'a Point<'a>| {
            let spec = &point.newest.spec;
            (spec.path.script_name(), &spec.env)
        };
        Self {
            points,
            kind,
            by_place: points.iter().into_group_map_by(place_of),
            taken: HashSet::new(),
        }
    }

    fn point_for(&mut self, file: &SbatchFile, row: &Values, args: &[String]) -> WantedPoint {
        let args = values::fill_args(args, row);
        let has_args =
            |point: &Point| point.newest.point_args() == args || point.newest.spec.args == args;
        let known = self.take(file, row, has_args);
        let is_taken = |id: &PointId| self.taken.contains(id) || self.points.get(id).is_some();
        let new_id = || PointId::first_free(&file.key.path, &args, row, is_taken);
        let id = known.clone().unwrap_or_else(new_id);
        self.taken.insert(id.clone());
        WantedPoint {
            id,
            file: file.clone(),
            values: row.clone(),
            args,
            follows: None,
            is_new: known.is_none(),
            twin: None,
        }
    }

    fn twin_of(&mut self, new: &WantedPoint) -> Option<PointId> {
        let has_other_args = |point: &Point| point.newest.point_args() != new.args;
        self.take(&new.file, &new.values, has_other_args)
    }

    /// The first free point with this script and these values that `fits`, the same file first.
    fn take(
        &mut self,
        file: &SbatchFile,
        row: &Values,
        fits: impl Fn(&Point) -> bool,
    ) -> Option<PointId> {
        let mut free = self
            .by_place
            .get(&(file.key.path.script_name(), row))?
            .clone();
        free.retain(|point| !self.taken.contains(point.id) && fits(point));
        let is_same_file =
            |point: &&Point| point.steps.iter().any(|step| step.spec.file() == file.key);
        let is_same_script = |point: &&Point| {
            self.kind != SweepKind::NewFiles && is_script_of(&point.newest.spec, file)
        };
        let mut found = free.iter().copied().find(is_same_file);
        if found.is_none() {
            found = free.iter().copied().find(is_same_script);
        }
        let id = found?.id.clone();
        self.taken.insert(id.clone());
        Some(id)
    }
}
