//! Which run a `ct run` is for, and what it asks of that run.

use super::choice::Choice;
use super::options::Options;
use crate::cli::sending;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::facts::Origin;
use crate::model::plan::grid;
use crate::model::plan::points::{self, Sweep, SweepKind, WantedPoint};
use crate::model::plan::request::{FileWork, Request, Work};
use crate::model::plan::select::{Policy, Resend, Wanted};
use crate::model::project::ledger::SbatchFile;
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::{PointId, RunId};
use crate::model::run::invocation::Invocation;
use crate::model::run::outbox::{Interrupted, Outbox};
use crate::model::track::states::JobStates;
use crate::model::words::{count, texts};
use crate::send::Surveyed;
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::prompt::Enter;
use crate::workspace::Workspace;

pub struct Requester<'a> {
    pub ui: &'a Ui,
    pub workspace: &'a Workspace,
    pub options: &'a Options<'a>,
    pub choice: &'a Choice,
    pub files: &'a [SbatchFile],
}

impl Requester<'_> {
    /// `after` is what `--after` means now. `None` if the user backs out.
    pub fn request(
        &self,
        records: &mut Records,
        surveyed: &mut Surveyed,
        after: Result<Vec<NamedJob>>,
    ) -> Result<Option<Request>> {
        let options = self.options;
        grid::check_size(options.rows.len(), self.files.len())?;
        let mut command = options.invocation(self.file_words());
        let earlier = self.interrupted(&records.runs.outbox, &command, &surveyed.origin);
        let says_last = options
            .after_words
            .iter()
            .any(|word| word.trim_start_matches('@') == "last");
        let first_meaning =
            earlier.and_then(|earlier| first_meaning(earlier, &command, &after, says_last));
        command.after = sending::meant_jobs(self.ui, first_meaning, after)?;
        sending::add_tokens(&mut command.after, records, surveyed)?;

        let id = match options.name {
            Some(name) => RunId::Named(name.clone()),
            None => earlier.map_or_else(RunId::unnamed, |earlier| earlier.run.id.clone()),
        };
        let stored = sending::load_run(self.workspace, records, &id, &mut surveyed.findings)?;
        let mut run = stored.unwrap_or_else(|| Run::new(id));
        run.max = options.max.or(run.max);
        let mut points = self.sweep().points_in(&run);

        let mut policy = self.policy(&run, &command, &surveyed.origin);
        let twins = points.iter().filter_map(|point| point.twin.clone());
        policy.wanted = wanted(&points).chain(twins.map(Wanted::Point)).collect();
        let needs_states = policy.resend != Resend::Everything
            || !policy.interrupted.is_empty()
            || run.has_shared_max();
        if needs_states && !options.answers.dry_run {
            surveyed
                .findings
                .look_at_jobs(self.workspace, records, &run, &policy)?;
        }
        if !self.decide_on_twins(&mut points, &run, &surveyed.findings.states)? {
            return Ok(None);
        }
        policy.wanted = wanted(&points).collect();
        Ok(Some(Request {
            run,
            command: Some(command),
            policy,
            settings: options.settings.clone(),
            work: Work::Files(FileWork {
                points,
                kind: options.kind,
                hosts: self.choice.hosts.clone(),
                args: options.script_args.to_vec(),
                pinning: options.pinning,
            }),
        }))
    }

    fn sweep(&self) -> Sweep<'_> {
        Sweep {
            files: self.files,
            rows: &self.options.rows,
            args: self.options.script_args,
            kind: self.options.kind,
        }
    }

    fn file_words(&self) -> Vec<String> {
        if let Some(words) = self.choice.words_of_any() {
            return words;
        }
        if self.options.kind == SweepKind::NewFiles {
            return texts(["all"]);
        }
        let keys = self.files.iter().map(|file| &file.key);
        texts(keys.map(|key| format!("{} {}", key.host, key.path)))
    }

    /// The command that this one goes on with: the same, or else one that has some of its points.
    fn interrupted<'o>(
        &self,
        outbox: &'o Outbox,
        command: &Invocation,
        origin: &Origin,
    ) -> Option<Interrupted<'o>> {
        let mut all = outbox.interrupted(command.typed_at);
        all.retain(|earlier| earlier.run.id.name() == self.options.name);
        let same = all
            .iter()
            .find(|earlier| earlier.command.key == command.key);
        if same.is_some() || self.options.is_of_new_files() {
            return same.copied();
        }
        all.into_iter()
            .find(|earlier| self.sweep().meets(*earlier, origin, self.choice.is_any))
    }

    fn policy(&self, run: &Run, command: &Invocation, origin: &Origin) -> Policy {
        let options = self.options;
        let mut policy = Policy {
            resend: Resend::Everything,
            commit: Some(origin.commit.clone()),
            ..Policy::default()
        };
        // The ledger has what `run all` has sent.
        if options.is_of_new_files() {
            return policy;
        }
        if options.name.is_some() && !options.is_again {
            policy.resend = Resend::Failed;
        }
        for earlier in run.interrupted(command.typed_at) {
            if !options.is_again || earlier.is_repeated_by(command) {
                policy.go_on_with(earlier);
            }
        }
        policy
    }

    /// Under one name, the same values with other arguments are most likely a correction. Returns
    /// `false` if the user backs out.
    fn decide_on_twins(
        &self,
        points: &mut [WantedPoint],
        run: &Run,
        states: &JobStates,
    ) -> Result<bool> {
        let options = self.options;
        if options.name.is_none() || options.kind == SweepKind::NewFiles {
            return Ok(true);
        }
        let conflicts = points::conflicts(points, run, states);
        let Some(first) = conflicts.first() else {
            return Ok(true);
        };
        let message = format!(
            "{} has {} with these values and other arguments, as in `{}`",
            run.id,
            count(conflicts.len(), "point"),
            first.args_in_words()
        );
        if !options.is_again {
            if options.answers.are_given(self.workspace) || !self.ui.can_ask() {
                let hint = "--again replaces those points; to keep both, give --as a new name";
                return Err(Error::new(ErrorKind::Usage, message).hint(hint));
            }
            self.ui
                .warn(&Error::warning(message).hint("to keep both, give --as a new name"));
            if !self.ui.confirm("Replace those points?", Enter::No)? {
                return Ok(false);
            }
        }
        points::replace_twins(points);
        Ok(true)
    }
}

fn wanted(points: &[WantedPoint]) -> impl Iterator<Item = Wanted> {
    let known = points.iter().filter(|point| !point.is_new);
    known.map(|point| Wanted::Point(point.id.clone()))
}

/// What `--after` meant to the `earlier` command, if it is to mean that still. In a command that is
/// not quite the same, that is so if `last` has come to mean one of the earlier command's own jobs.
fn first_meaning<'a>(
    earlier: Interrupted<'a>,
    typed: &Invocation,
    meant_now: &Result<Vec<NamedJob>>,
    says_last: bool,
) -> Option<&'a [NamedJob]> {
    let point_of = |job: &NamedJob| -> Option<&PointId> { Some(&earlier.run.step_of(job)?.point) };
    let is_own =
        |job: &NamedJob| point_of(job).is_some_and(|id| earlier.command.points.contains(id));
    let has_shifted = meant_now
        .as_ref()
        .map_or(true, |jobs| jobs.iter().any(is_own));
    let keeps_it =
        earlier.command.is_repeated_by(typed) || says_last && has_shifted && !typed.is_again;
    let after = &earlier.command.after[..];
    (keeps_it && !after.is_empty()).then_some(after)
}
