//! The question of `ct run all`: every new file, some of them, or none.

use crate::cli::flags::Answers;
use crate::cli::sending;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Facts;
use crate::model::words::some_of;
use crate::sink::Sink;
use crate::view::checklist::{Checklist, Item};
use crate::view::{self, Stream, Ui};
use crate::workspace::Workspace;

/// Above this many files, a stray Enter cancels.
const MANY: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    All,
    Subset,
    Cancel,
}

const CHOICES: [(&str, Answer); 3] = [
    ("Submit all", Answer::All),
    ("Select a subset", Answer::Subset),
    ("Cancel", Answer::Cancel),
];

/// Shows the plan and asks. A subset takes the other files out of `plan`.
pub fn confirm(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    plan: &mut Plan,
    facts: &Facts,
    errors: &[Error],
) -> Result<bool> {
    sending::preview(ui, Stream::Stderr, plan, facts)?;
    let files = plan.jobs.len();
    if files == 0 {
        tell_of_quiet_hosts(ui, facts, errors);
    }
    if files == 0 || answers.are_given(workspace) {
        return Ok(true);
    }
    let first = if files > MANY {
        Answer::Cancel
    } else {
        Answer::All
    };
    match ui.choose(&view::plan::question(plan, "file"), &CHOICES, first)? {
        Some(Answer::All) => Ok(true),
        Some(Answer::Subset) => choose_subset(ui, plan, facts),
        Some(Answer::Cancel) | None => Ok(false),
    }
}

/// Only of hosts about which ct has no doubt.
fn tell_of_quiet_hosts(ui: &Ui, facts: &Facts, errors: &[Error]) {
    let mut quiet: Vec<&Host> = Vec::new();
    for host in facts.surveys.keys() {
        let has_new_files = !facts.offered(std::slice::from_ref(host)).is_empty();
        if !has_new_files && !errors.iter().any(|error| error.is_about(host)) {
            quiet.push(host);
        }
    }
    if !quiet.is_empty() {
        ui.note(&format!("nothing new for {}", some_of(quiet)));
    }
}

fn choose_subset(ui: &Ui, plan: &mut Plan, facts: &Facts) -> Result<bool> {
    let mut items = Vec::new();
    for job in &plan.jobs {
        let label = format!("{}  {}", job.step.spec.path, view::plan::status(plan, job));
        items.push(Item {
            value: job.index,
            label,
            is_selected: false,
        });
    }
    let question = "Submit which? The others are marked skipped";
    let Some(chosen) = ui.checklist(&Checklist {
        question,
        items,
        without_terminal: "",
    })?
    else {
        return Ok(false);
    };
    plan.keep_only(&chosen.into_iter().collect(), facts);
    Ok(true)
}
