//! The first part of a send, which brings a clone or a pin to one commit.

use std::collections::BTreeSet;

use super::clone;
use super::sbatch::Sbatch;
use super::shell::{self, Style};
use crate::model::names::{Branch, Host, ObjectId, RepoPath, Token};
use crate::model::plan::job::Place;
use crate::model::project::target::Target;
use crate::model::run::pin::Pin;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// The code that the jobs of one call run.
pub struct Code<'a> {
    pub host: &'a Host,
    pub laptop: &'a Token,
    pub target: &'a Target,
    /// The folders that pins share with the clone.
    pub outputs: &'a [RepoPath],
    pub branch: &'a Branch,
    /// It is the project's, and not one that `--branch` has named.
    pub is_usual_branch: bool,
    pub commit: &'a ObjectId,
    pub is_snapshot: bool,
    /// The cluster is expected to fetch it from origin.
    pub is_fetched: bool,
    /// Even if it has the commit.
    pub fetches_tags: bool,
    pub place: Place,
    pub pin_is_automatic: bool,
    pub refuses_edits: bool,
    pub setup_run: SetupRun,
}

/// When the target's setup command runs, if it has one.
#[derive(Clone, Copy, PartialEq)]
pub enum SetupRun {
    Never,
    IfChanged,
    Always,
}

/// What a call may clear away besides.
#[derive(Default)]
pub struct Tidying {
    /// The automatic pins whose jobs have ended. Their results go to the clone before any new job does.
    pub finished_pins: Vec<Pin>,
    pub unused_pins: Vec<Pin>,
    pub may_prune_receipts: bool,
}

/// They are exported only once the checkout and the setup are done.
const READ_SECRETS: &str = r#"secrets=()
while IFS= read -r -d '' secret || exit; [ -n "$secret" ]; do secrets+=("$secret"); done
exec </dev/null"#;

pub(super) fn put_code_in_place(code: &Code, jobs: &[Sbatch], tidying: &Tidying) -> Script {
    let mut libraries = vec![clone::LIBRARY];
    if code.place == Place::Pin
        || !tidying.finished_pins.is_empty()
        || !tidying.unused_pins.is_empty()
    {
        libraries.extend([include_str!("sharing.sh"), clone::PIN_LIBRARY]);
    }
    let mut script = Script::new(Needs::Login, &libraries)
        .on_stdin()
        .keeping_session();
    if jobs
        .iter()
        .any(|job| !job.outgoing.spec().secret_names().is_empty())
    {
        script = script.with_input();
        script.line(READ_SECRETS);
    }
    clone::aim(&mut script, code.branch, code.commit);
    clone::enter(&mut script, &code.target.path);
    if code.is_snapshot {
        script.set("is_snapshot", "yes");
    }
    clone::set_pin_user(&mut script, code.laptop, code.host);
    if code.is_fetched && code.place != Place::UnmovedClone {
        script.by_hand(format!("git fetch origin {}", Word::text(code.branch)));
    }
    if code.fetches_tags {
        script.line("section tags fetch");
    }
    match code.place {
        Place::MovedClone => {
            let check = if code.refuses_edits {
                "section edits is_unedited all_edits"
            } else {
                "true"
            };
            script.line(format!("fast_forward {check}"));
            if !code.is_usual_branch {
                script.by_hand(format!("git checkout {}", Word::text(code.branch)));
            }
            script.by_hand(format!("git merge --ff-only {}", code.commit.short()));
        }
        Place::UnmovedClone => script.line("section head is_at_commit || finish"),
        Place::Pin => {
            bring_results_home(&mut script, tidying);
            set_up(&mut script, code);
            enter_pin(&mut script, code, jobs);
        }
    }
    if code.place != Place::Pin {
        bring_results_home(&mut script, tidying);
    }
    script.line("complete_checkout");
    if code.pin_is_automatic {
        script.line("[ ! -f .gitmodules ] || long_section 900 \"pin $pin\" link_files_of_submodules || finish");
    }
    if code.place != Place::Pin {
        set_up(&mut script, code);
    }
    if code.refuses_edits {
        script.line("section \"edits ${pin-}\" is_unedited code_edits || finish");
    }
    script.line("tell ready ''");
    script
}

fn enter_pin(script: &mut Script, code: &Code, jobs: &[Sbatch]) {
    let pin = Pin::of(code.commit, code.pin_is_automatic).to_string();
    let steps = jobs.iter().map(|job| &job.outgoing.planned.step);
    let mut inherited: BTreeSet<_> = steps.filter_map(|step| step.inherits.as_ref()).collect();
    inherited.remove(&pin);
    script.line(format!(
        "outputs=({}) inherited=({})",
        words(code.outputs),
        words(inherited)
    ));
    script.line(format!("pin {pin}"));
    script.by_hand(format!(
        "git worktree add --detach {pin} {}",
        code.commit.short()
    ));
    script.by_hand(format!("cd {pin}"));
    let clone = shell::folder(&code.target.path, Style::ByHand);
    for folder in code.outputs {
        script.by_hand(format!("ln -s {clone}/{0} {0}", Word::text(folder)));
    }
}

fn bring_results_home(script: &mut Script, tidying: &Tidying) {
    for pin in &tidying.finished_pins {
        script.line("take_turn \"$clone_turn\"");
        script.line(format!("long_section 900 'home {pin}' bring_home {pin}"));
    }
}

fn set_up(script: &mut Script, code: &Code) {
    let Some(setup) = code
        .target
        .setup()
        .filter(|_| code.setup_run != SetupRun::Never)
    else {
        return;
    };
    script.library(include_str!("environment.sh"));
    script.set("setup", setup.command);
    script.line(format!("setup_files=({})", words(&setup.files)));
    script.set("setup_mark", format!(".ct/setup/{}", code.host));
    if code.setup_run == SetupRun::Always {
        script.line("set_up false");
        script.by_hand(setup.command);
    } else {
        script.line("set_up is_set_up");
        script.by_hand(format!(
            "{}  # if it or its files have changed",
            setup.command
        ));
    }
}

pub(super) fn leave_pins(script: &mut Script, tidying: &Tidying) {
    for pin in &tidying.unused_pins {
        script.line("take_turn \"$clone_turn\"");
        script.line(format!("long_section 900 tidy leave_pin \"$clone\"/{pin}"));
    }
}
