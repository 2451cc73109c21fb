//! `ct show JOB`

use super::Args;
use crate::cli::Done;
use crate::model::error::Result;
use crate::model::reference::NamedJob;
use crate::model::results::metric::Metrics;
use crate::monitor::Tracking;
use crate::monitor::inspect::{Depth, inspect};
use crate::view::{Ui, plot};

pub fn show(
    ui: &Ui,
    tracking: &Tracking,
    args: &Args,
    metrics: &Metrics,
    job: &NamedJob,
) -> Result<Done> {
    let depth = if args.plot {
        Depth::Numbers
    } else if args.no_sample {
        Depth::WithoutGpus
    } else {
        Depth::All
    };
    let inspection = inspect(tracking, job, metrics, depth)?;
    if !args.plot {
        let printed = args.format.show(ui, &inspection, &inspection.errors);
        return Ok(Done::with_errors(inspection.errors).after(printed));
    }
    let result = &inspection.result;
    for label in metrics.labels() {
        let name = format!("{}:{}", job.reference.host, result.job.id);
        let curves = Vec::from_iter(result.series(metrics, label).map(|series| (name, series)));
        plot::print(ui, label, &curves)?;
    }
    Ok(Done::with_errors(inspection.errors))
}
