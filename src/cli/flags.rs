//! Flags that several commands share, so that each means the same everywhere.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::error::{Error, Result};
use crate::model::run::values;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::units::clock;
use crate::model::words::is_variable;
use crate::view::prompt::Enter;
use crate::view::{Report, Ui};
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
        self.yes || workspace.is_read_only()
    }

    pub fn confirm(
        &self,
        ui: &Ui,
        workspace: &Workspace,
        question: &str,
        enter: Enter,
    ) -> Result<bool> {
        if self.are_given(workspace) {
            return Ok(true);
        }
        ui.confirm(question, enter)
    }
}

#[derive(clap::Args)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn show(&self, ui: &Ui, report: &impl Report, errors: &[Error]) -> Result<()> {
        if self.json {
            ui.json(report, errors)
        } else {
            report.print(ui)
        }
    }
}

#[derive(clap::Args)]
pub struct Afresh {
    /// Send every job, also those that its run or an interrupted command has
    #[arg(long, hide_short_help = true)]
    pub again: bool,
}

#[derive(clap::Args)]
pub struct Limits {
    /// Let at most K of the run's jobs run at once
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=1000), hide_short_help = true)]
    pub max: Option<u32>,

    /// Start again at the time limit, up to N more times
    #[arg(long = "continue", value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000), hide_short_help = true)]
    pub continues: Option<u32>,
}

/// What to do once the jobs are sent.
#[derive(clap::Args)]
pub struct Afterwards {
    /// Then wait for the jobs, as `ct wait` does
    #[arg(long)]
    pub wait: bool,
    /// Then follow the jobs' logs, as `ct log -f` does
    #[arg(short, long, conflicts_with = "json")]
    pub follow: bool,
    /// Print one JSON object
    #[arg(long, hide_short_help = true)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Overrides {
    /// The time limit, as 2:00:00 or 90m
    #[arg(long, value_name = "T", hide_short_help = true)]
    time: Option<String>,
    /// Any option for Slurm, such as a site's own; may be repeated
    #[arg(
        long,
        value_name = "OPT",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    sbatch: Vec<SbatchOption>,
}

impl Overrides {
    /// sbatch's own words about a job's name in a dependency would not say what is wrong.
    pub fn for_sbatch(&self) -> Result<Vec<SbatchOption>> {
        for option in &self.sbatch {
            let (_, value) = option.as_str().split_once('=').unwrap_or_default();
            let mut ids = value
                .split([',', '?'])
                .flat_map(|kind| kind.split(':').skip(1));
            if option.name() == "dependency"
                && ids.any(|id| {
                    id.starts_with(|letter: char| letter.is_alphabetic() || letter == '@')
                })
            {
                let error = Error::usage("--dependency takes Slurm's own job numbers");
                return Err(
                    error.hint("--after takes a job as ct names it, as in --after hpc1:4821")
                );
            }
        }
        Ok(self.options())
    }

    /// A name in `--export` that has no value gets the cluster's.
    pub fn export_warning(&self) -> Option<Error> {
        let export = self
            .sbatch
            .iter()
            .rfind(|option| option.name() == "export")?;
        let mut names = export.as_str().split_once('=')?.1.split(',');
        let name = names.find(|name| {
            !["PATH", "HOME", "USER"].contains(name)
                && is_variable(name)
                && std::env::var_os(name).is_some()
        })?;
        let warning = Error::warning(format!(
            "--export takes {name} from the cluster, not from this computer"
        ));
        Some(warning.hint(format!("--env {name} passes yours")))
    }

    pub fn options(&self) -> Vec<SbatchOption> {
        let mut options = self.sbatch.clone();
        if let Some(time) = &self.time {
            options.push(SbatchOption::long("time", as_slurm_time(time)));
        }
        options
    }
}

#[derive(clap::Args)]
pub struct PassedEnv {
    /// Pass this variable from here to the job; its value is never shown or stored
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    env: Vec<String>,
}

impl PassedEnv {
    pub fn names(&self) -> Result<BTreeSet<String>> {
        for name in &self.env {
            values::check_name_alone(name)?;
        }
        Ok(self.env.iter().cloned().collect())
    }
}

/// A time with no units is Slurm's to read: its bare number means minutes.
fn as_slurm_time(text: &str) -> String {
    match with_units(text) {
        Some(duration) if text.ends_with(char::is_alphabetic) => clock(duration.as_secs()),
        _ => text.to_owned(),
    }
}

/// Seconds, or a span with units: `90`, `0.5`, `10m`, `1d 12h`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    with_units(text).ok_or("write seconds, or a time with units such as 10m or 2h")
}

fn with_units(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    let duration = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?;
    duration.try_into().ok()
}
