//! What ct says must be true: its exit statuses, and the table of a run.

use serde_json::Value;

use super::Checker;
use super::model::{Place, Unit, script_name, study_of};
use crate::laptop::Output;
use crate::site::{Host, position_of};
use crate::slurm::State;

impl Checker {
    pub(super) fn check_exit_status(&mut self, output: &Output, hosts: &[Host]) {
        let line = &self.command.line;
        if output.has_panicked {
            return self.fail("ct does not panic", output.stderr.clone());
        }
        if output.status != Some(0) || line.sends_nothing() {
            return;
        }
        let waits = line.has("wait") || line.verb == "wait";
        for unit in self.units_answered_for() {
            let record = &self.units[&unit];
            let is_unsent = record.tries.is_empty()
                && (self.command.line.verb == "run" || record.planned.is_some());
            if is_unsent || waits && !record.tries.is_empty() && !record.has_completed(hosts) {
                self.fail(
                    "the exit status is true",
                    format!("it is 0, and {unit:?} has not run"),
                );
            }
        }
    }

    /// Only where it is certain which run the command was about.
    fn units_answered_for(&self) -> Vec<Unit> {
        let command = &self.command;
        let mut units: Vec<_> = match command.line.verb.as_str() {
            "run" => command
                .wanted_units()
                .into_iter()
                .map(|(unit, _)| unit)
                .collect(),
            "rerun" | "wait" if command.studies.len() == 1 => {
                let all = self.units.keys().cloned();
                all.filter(|unit| command.studies.contains(&unit.study))
                    .collect()
            }
            _ => Vec::new(),
        };
        units.retain(|unit| !self.has_many_runs(unit));
        units
    }

    /// `shown` is what `ct show @NAME --json` has printed.
    pub fn check_table(&mut self, shown: &Value, hosts: &[Host]) {
        let has_errors = shown["errors"]
            .as_array()
            .is_some_and(|errors| !errors.is_empty());
        for point in shown["points"].as_array().into_iter().flatten() {
            if let Err(why) = self.check_row(point, has_errors, hosts) {
                self.fail("what show says is true", format!("{why}: {point}"));
            }
        }
    }

    fn check_row(
        &self,
        point: &Value,
        has_errors: bool,
        hosts: &[Host],
    ) -> Result<(), &'static str> {
        let units = units_of_row(point);
        let tries = units
            .iter()
            .filter_map(|unit| self.units.get(unit))
            .flat_map(|record| &record.tries);
        let places: Vec<Place> = tries.map(|tried| tried.place).collect();
        let state = point["state"].as_str().unwrap();
        if state == "UNKNOWN" || has_errors && point["ref"].is_string() {
            return Ok(());
        }
        let Some((host, number)) = point["ref"].as_str().and_then(|text| text.split_once(':'))
        else {
            let is_true =
                state == "NOT_SENT" && (places.is_empty() || self.has_many_runs(&units[0]));
            return is_true.then_some(()).ok_or("it has a job");
        };
        let is_it = |place: &&Place| {
            let job = place.job(hosts);
            place.host == position_of(host)
                && job.number.to_string() == number
                && point["commit"] == job.request.env["CT_COMMIT"]
        };
        let named: Vec<_> = places.iter().filter(is_it).collect();
        if named.is_empty() {
            return Err("no such job was sent for it");
        }
        let has_state = |place: &Place| place.task(hosts).state.word() == state;
        let is_true = match units.len() {
            1 => named.into_iter().any(has_state),
            _ if state == State::Completed.word() && !self.has_many_runs(&units[0]) => units
                .iter()
                .all(|unit| self.units[unit].has_completed(hosts)),
            _ => places.iter().any(has_state),
        };
        is_true.then_some(()).ok_or("its job is in another state")
    }
}

pub(super) fn units_of_row(point: &Value) -> Vec<Unit> {
    let script = script_name(point["path"].as_str().unwrap());
    let args: Vec<String> = serde_json::from_value(point["args"].clone()).unwrap();
    Unit::all_of(
        study_of(script, &args).unwrap(),
        script,
        point["env"]["N"].as_str(),
    )
}

impl Checker {
    pub fn study_in_table(shown: &Value) -> Vec<usize> {
        let points = shown["points"].as_array().into_iter().flatten();
        points.map(|point| units_of_row(point)[0].study).collect()
    }
}
