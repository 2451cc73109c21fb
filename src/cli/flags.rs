//! Flags that several commands share, so that each means the same everywhere.

use std::time::Duration;

use crate::model::error::Error;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::units::clock;
use crate::view::prompt;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Answers {
    /// Show what would be done, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// Go ahead without questions
    #[arg(short, long)]
    pub yes: bool,
}

impl Answers {
    /// A dry run asks nothing, since nothing hangs on the answer.
    pub fn are_given(&self, workspace: &Workspace) -> bool {
        self.yes || workspace.is_dry
    }

    pub fn confirm(
        &self,
        workspace: &Workspace,
        question: &str,
        default: bool,
    ) -> Result<bool, Error> {
        if self.are_given(workspace) {
            Ok(true)
        } else {
            prompt::confirm(question, default)
        }
    }
}

#[derive(clap::Args)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Overrides {
    /// The time limit, as Slurm takes it (2:00:00) or with units (90m)
    #[arg(long, value_name = "T")]
    time: Option<String>,
    /// An option for Slurm, such as --sbatch=--qos=high; may be repeated
    #[arg(long, value_name = "OPT", allow_hyphen_values = true)]
    sbatch: Vec<SbatchOption>,
}

impl Overrides {
    pub fn options(&self) -> Vec<SbatchOption> {
        let has_units = |time: &&String| time.ends_with(char::is_alphabetic);
        let converted = self
            .time
            .as_ref()
            .filter(has_units)
            .and_then(|time| duration(time).ok());
        let time = converted
            .map(|time| clock(time.as_secs()))
            .or_else(|| self.time.clone());
        self.sbatch
            .iter()
            .cloned()
            .chain(time.map(|time| SbatchOption::long("time", time)))
            .collect()
    }
}

/// Seconds, or a span with units: `90`, `0.5`, `10m`, `1d 12h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_units = || {
        let span: jiff::Span = text.parse().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(with_units)
        .ok_or_else(|| "write seconds, or a time with units such as 10m or 2h".to_owned())
}
