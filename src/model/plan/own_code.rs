//! Each job runs its own commit from its start to its end. Where moving the clone would change a
//! live job's code, the clone stays and the new jobs get an automatic pin.

use super::code_change::CodeChange;
use super::decision::Plan;
use super::facts::{Facts, Survey};
use super::job::{Place, PlannedJob};
use super::request::Request;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::project::target::Target;
use crate::model::reference::NamedJob;
use crate::model::run::pin::Pin;
use crate::model::run::step::Need;
use crate::model::words::{pasteable, some_of};

/// For one host.
pub(super) struct CodeKeeper<'a> {
    pub request: &'a Request,
    pub facts: &'a Facts<'a>,
    pub host: &'a Host,
    pub survey: &'a Survey,
}

#[derive(PartialEq)]
enum Folder {
    Clone,
    Pin(Pin),
}

impl Folder {
    fn of(job: &PlannedJob) -> Self {
        job.step.spec.pin().map_or(Self::Clone, Self::Pin)
    }

    /// A pin that the user asked for is apart by the user's wish.
    fn is_split_from(&self, other: &Self) -> bool {
        let is_asked_for = |folder: &Self| matches!(folder, Self::Pin(pin) if !pin.is_automatic);
        self != other && !is_asked_for(self) && !is_asked_for(other)
    }
}

impl CodeKeeper<'_> {
    /// Fails if a job needs a pin and cannot be right in one.
    pub fn keep(&self, plan: &mut Plan) -> Result<()> {
        let change = self.change_to_avoid(plan);
        let is_clone_kept = change.is_some();
        if is_clone_kept {
            plan.advance.remove(self.host);
        }
        plan.kept_clones.extend(change);

        let mut jobs: Vec<_> = plan.jobs.iter_mut().collect();
        jobs.retain(|job| job.step.spec.host == *self.host);
        let may_join = !self.updates_clone() && jobs.iter().all(|job| self.flaw_of(job).is_none());
        for job in jobs.iter_mut().filter(|job| job.place != Place::Pin) {
            // What the jobs of a pin have written stays there until the last has ended.
            let pin = Pin::of(&job.step.spec.commit, true);
            if is_clone_kept || may_join && self.survey.has_live_jobs_in(&pin) {
                job.pin_automatically();
            }
        }
        let jobs: Vec<_> = jobs.into_iter().map(|job| &*job).collect();
        for job in &jobs {
            self.check_pin(job, is_clone_kept)?;
            self.check_parents(job, &jobs)?;
        }
        Ok(())
    }

    fn updates_clone(&self) -> bool {
        self.request.settings.updates_clone || self.facts.pin_setting == Some(false)
    }

    fn change_to_avoid(&self, plan: &Plan) -> Option<CodeChange> {
        if self.updates_clone() || !plan.moves_clone_on(self.host) {
            return None;
        }
        CodeChange::of(
            self.host,
            self.survey,
            self.facts.origin,
            self.facts.commits,
        )
    }

    /// Why `job` would not do in an automatic pin what it does in the clone.
    fn flaw_of(&self, job: &PlannedJob) -> Option<&'static str> {
        let habits = &job.habits;
        if !habits.paths_in_clone.is_empty() {
            Some("it names the clone's path")
        } else if habits.climbs {
            Some("it has a path with .., which leads elsewhere from a pin")
        } else if self.request.settings.allows_dirty && !self.survey.position.edited.is_empty() {
            Some("a pin would lack the clone's edits")
        } else {
            flaw_in_any_pin(job)
        }
    }

    fn check_pin(&self, job: &PlannedJob, is_clone_kept: bool) -> Result<()> {
        let spec = &job.step.spec;
        let Some(pin) = spec.pin() else {
            return Ok(());
        };
        let mut flaw = flaw_in_any_pin(job).map(String::from);
        // The user expects these jobs to run in the clone.
        if pin.is_automatic && is_clone_kept {
            flaw = self
                .flaw_of(job)
                .map(String::from)
                .or_else(|| self.due_setup());
        }
        let Some(flaw) = flaw else {
            return Ok(());
        };
        let host = self.host;
        let hint = if !pin.is_automatic {
            "a job starts in its pin, so write its paths from there, and install the project in `setup`"
                .to_owned()
        } else if spec.commit == self.facts.origin.commit {
            format!(
                "wait for the jobs in the clone to end, or update it under them: `ct sync {host}`"
            )
        } else {
            "the clone has left its commit; --latest runs the clone's".to_owned()
        };
        Err(self.refusal(format!("{} cannot run in a pin: {flaw}", spec.path), hint))
    }

    fn due_setup(&self) -> Option<String> {
        let setup = self.facts.targets.get(self.host).and_then(Target::setup)?;
        let commits = [
            self.survey.position.head.as_ref()?,
            &self.facts.origin.commit,
        ];
        let files = self.facts.commits.differing(commits, &setup.files);
        (!files.is_empty()).then(|| format!("setup is due, since {} changed", some_of(files)))
    }

    /// A child reads what its parent has written, so the two must be in one folder.
    fn check_parents(&self, job: &PlannedJob, planned: &[&PlannedJob]) -> Result<()> {
        let own = Folder::of(job);
        let why = |parent: String| {
            let label = job.step.spec.label();
            format!("{label} would not see the files of {parent}, which has other code")
        };
        let mut needs = [&job.step.needs[..], &job.step.waived].concat();
        needs.extend(self.request.after().iter().cloned().map(Need::Job));
        for need in needs {
            let is_needed =
                |other: &&&PlannedJob| matches!(&need, Need::Point(id) if *id == other.step.point);
            if let Some(parent) = planned.iter().find(is_needed) {
                if own.is_split_from(&Folder::of(parent)) {
                    let hint = "--latest gives them one commit".to_owned();
                    return Err(self.refusal(why(parent.step.spec.label()), hint));
                }
                continue;
            }
            for parent in self.jobs_of(&need) {
                if let Some(folder) = self.busy_folder_of(&parent)
                    && own.is_split_from(&folder)
                {
                    let hint = self.way_to_join(job, &parent, &folder);
                    return Err(self.refusal(why(parent.to_string()), hint));
                }
            }
        }
        Ok(())
    }

    fn way_to_join(&self, child: &PlannedJob, parent: &NamedJob, folder: &Folder) -> String {
        if *folder != Folder::Clone {
            return "try again once the jobs of that commit have ended".to_owned();
        }
        let mut hint = format!("try again after `ct wait {}`", pasteable(parent));
        if child.step.spec.commit == self.facts.origin.commit {
            hint += &format!(", or update the clone under it: `ct sync {}`", self.host);
        }
        hint
    }

    fn jobs_of(&self, need: &Need) -> Vec<NamedJob> {
        let mut jobs = match need {
            Need::Job(job) => vec![job.clone()],
            Need::Point(id) => {
                let tries = self.request.run.points().get(id).map(|point| point.tries());
                tries.into_iter().flatten().map(|tried| tried.job).collect()
            }
        };
        jobs.retain(|job| job.reference.host == *self.host);
        jobs
    }

    /// Where `job` runs, unless all that it writes is in the clone by now.
    fn busy_folder_of(&self, job: &NamedJob) -> Option<Folder> {
        let number = job.reference.id.number;
        let exposed = self.survey.exposed_jobs();
        if exposed.iter().any(|row| row.id.number == number) {
            return Some(Folder::Clone);
        }
        let pin = match self.request.run.step_of(job) {
            Some(step) => step.spec.pin()?,
            None => {
                let row = self
                    .survey
                    .listed_jobs()
                    .iter()
                    .find(|row| row.id.number == number)?;
                Pin::split_off(row.paths.workdir.as_ref()?)?.0
            }
        };
        self.survey
            .has_live_jobs_in(&pin)
            .then_some(Folder::Pin(pin))
    }

    fn refusal(&self, why: String, hint: String) -> Error {
        let message = format!("nothing was sent, since {why}");
        Error::new(ErrorKind::Diverged, message)
            .hint(hint)
            .on(self.host)
    }
}

fn flaw_in_any_pin(job: &PlannedJob) -> Option<&'static str> {
    if job.habits.enters_clone {
        return Some("it changes to the clone, and would run the code there");
    }
    if job.habits.reads_code_of_clone {
        return Some(
            "it names a tracked file by the clone's path, and would get the clone's version",
        );
    }
    let why = "its pip install -e would point the shared environment at the pin";
    job.habits.installs_itself.then_some(why)
}
