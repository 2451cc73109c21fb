//! `ct show`

use super::Done;
use super::flags::Format;
use crate::model::error::Result;
use crate::monitor::Tracking;
use crate::monitor::inspect::inspect;
use crate::view::Ui;
use crate::workspace::{Workspace, select};

/// Explain one job: why it waits or failed, and what to try
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct show last\n  ct show hpc1:4862_3 --json")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, num_args = 1..=2, value_name = "REF")]
    reference: Vec<String>,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let reference = select::one_job(workspace, &args.reference)?;
    let inspection = inspect(&Tracking::new(workspace)?, &reference)?;
    if workspace.is_echo() {
        return Ok(Done::ok());
    }
    let printed = args.format.show(ui, &inspection, &inspection.errors);
    Ok(Done::with_errors(inspection.errors).after(printed))
}
