//! `ct show A B`

use super::run::results_of;
use crate::cli::Done;
use crate::cli::flags::Format;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::NamedJob;
use crate::model::results::comparison::{Side, differences};
use crate::model::results::metric::Metrics;
use crate::model::results::rows::{Row, RowJob};
use crate::model::run::Run;
use crate::model::run::step::Step;
use crate::monitor::Tracking;
use crate::monitor::inspect::{Depth, Inspection, inspect};
use crate::sink::Sink;
use crate::ssh::fan_out::side_by_side;
use crate::view::Ui;
use crate::view::comparison::Comparison;

pub fn runs(
    ui: &Ui,
    tracking: &Tracking,
    format: &Format,
    metrics: &Metrics,
    [a, b]: [&Run; 2],
) -> Result<Done> {
    let mut errors = Vec::new();
    let of_a = results_of(tracking, a, metrics, &mut errors)?;
    let of_b = results_of(tracking, b, metrics, &mut errors)?;
    let sides = [(a, &of_a), (b, &of_b)].map(|(run, results)| Side {
        name: run.id.to_string(),
        rows: Row::all_of(run, results)
            .into_iter()
            .flat_map(Row::by_task)
            .collect(),
    });
    let printed = format.show(ui, &compare(ui, tracking, metrics, sides)?, &errors);
    Ok(Done::with_errors(errors).after(printed))
}

pub fn jobs(
    ui: &Ui,
    tracking: &Tracking,
    format: &Format,
    metrics: &Metrics,
    [a, b]: [&NamedJob; 2],
) -> Result<Done> {
    let (a, b) = side_by_side(
        || inspect(tracking, a, metrics, Depth::Numbers),
        || inspect(tracking, b, metrics, Depth::Numbers),
    );
    let (a, b) = (a?, b?);
    let steps = [step_of(&a)?, step_of(&b)?];
    let sides = [side_of(&a, &steps[0]), side_of(&b, &steps[1])];
    let errors = [&a.errors[..], &b.errors].concat();
    let printed = format.show(ui, &compare(ui, tracking, metrics, sides)?, &errors);
    Ok(Done::with_errors(errors).after(printed))
}

fn step_of(inspection: &Inspection) -> Result<Step> {
    let Some(sent) = inspection.sent.clone() else {
        let message = format!(
            "ct did not send {}, so it does not know its commit or values",
            inspection.reference
        );
        return Err(Error::new(ErrorKind::NoJob, message));
    };
    let run = inspection.run.as_ref();
    if let Some(step) = run.and_then(|run| run.step_of(&sent.named())) {
        return Ok(step.clone());
    }
    Ok(Step::of_lone_submission(sent))
}

fn side_of<'a>(inspection: &'a Inspection, step: &'a Step) -> Side<'a> {
    let result = &inspection.result;
    Side {
        name: inspection.reference.to_string(),
        rows: vec![Row::of_job(RowJob { step, result })],
    }
}

fn compare(
    ui: &Ui,
    tracking: &Tracking,
    metrics: &Metrics,
    [a, b]: [Side; 2],
) -> Result<Comparison> {
    let mut comparison = Comparison {
        differences: differences(&a, &b, metrics),
        files: Some(Vec::new()),
        diff_command: None,
        a: a.name.clone(),
        b: b.name.clone(),
    };
    for side in [&a, &b] {
        if side.commits().len() > 1 {
            ui.note(&format!(
                "{} mixes commits, and the files are those of its newest",
                side.name
            ));
        }
    }
    if let Some((old, new)) = a.commits().pop().zip(b.commits().pop())
        && old != new
    {
        comparison.files = tracking
            .workspace
            .project()?
            .repo
            .git
            .all_differing(old, new);
        comparison.diff_command = Some(format!(
            "git diff {:.12} {:.12}",
            old.as_str(),
            new.as_str()
        ));
    }
    Ok(comparison)
}
