//! The values that jobs get and that ct never prints, stores or puts on a command line. They travel
//! as a script's input.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::decision::Plan;
use crate::model::project::target::Target;
use crate::model::run::attempt::OpenAttempt;
use crate::model::run::spec::JobSpec;
use crate::model::words::{pasteable, some_of};
use crate::ssh::cannot_send;

pub struct Secrets<'a> {
    targets: &'a BTreeMap<Host, Target>,
}

/// Those that the plan would pass only on the word of `ct.toml`.
pub fn unconfirmed_variables(targets: &BTreeMap<Host, Target>, plan: &Plan) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for spec in plan.jobs.iter().map(|job| &job.step.spec) {
        if let Some(target) = targets.get(&spec.host) {
            names.extend(&(&spec.secret_names() & &target.unconfirmed_env) - &spec.passed_env);
        }
    }
    // Its jobs may yet go to any of these.
    for host in plan.run.spread_over.iter().filter(|_| plan.is_balanced) {
        let unconfirmed = targets.get(host).map(|target| &target.unconfirmed_env);
        names.extend(unconfirmed.into_iter().flatten().cloned());
    }
    names
}

impl<'a> Secrets<'a> {
    pub fn of(targets: &'a BTreeMap<Host, Target>) -> Self {
        Self { targets }
    }

    /// Fails unless each job can have all its values.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let names = unconfirmed_variables(self.targets, plan);
        if !names.is_empty() {
            let message = format!(
                "only ct.toml asks for {} from this computer, so nothing was sent",
                some_of(&names)
            );
            let hint = "to agree, run this in a terminal without -y, or add the name to pass_env in .ct.toml";
            return Err(Error::new(ErrorKind::Config, message).hint(hint));
        }
        for spec in plan.jobs.iter().map(|job| &job.step.spec) {
            for name in spec.secret_names() {
                self.value(&name, spec)?;
            }
            require_named_here(spec)?;
        }
        Ok(())
    }

    /// Each as `NAME=VALUE` and a zero, then another zero. The jobs of one call have the same.
    pub fn write_those_of(&self, batch: &[OpenAttempt], to: &mut dyn Write) -> Result<()> {
        let with_secrets = |open: &&OpenAttempt| !open.spec.secret_names().is_empty();
        let Some(OpenAttempt { spec, .. }) = batch.first().filter(with_secrets) else {
            return Ok(());
        };
        for name in spec.secret_names() {
            let value = self.value(&name, spec)?;
            let entry = [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat();
            to.write_all(&entry).map_err(cannot_send)?;
        }
        to.write_all(b"\0").map_err(cannot_send)
    }

    fn value(&self, name: &str, spec: &JobSpec) -> Result<OsString> {
        let is_passed = spec.passed_env.contains(name) || spec.defaults.passed_env.contains(name);
        let typed = self
            .targets
            .get(&spec.host)
            .and_then(|target| target.env.get(name));
        if let Some(value) = typed.filter(|_| !is_passed) {
            return Ok(value.into());
        }
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| {
                let message = format!("{name} is not set on this computer, so nothing was sent");
                Error::new(ErrorKind::Config, message).hint(format!("export {name} in this shell"))
            })
    }
}

/// A job that had a secret on another machine needs it here too, and gets it only on the user's word.
fn require_named_here(spec: &JobSpec) -> Result<()> {
    let mut names = &spec.of_other_machine.secrets - &spec.secret_names();
    names.retain(|name| !spec.env.contains_key(name) && !spec.defaults.env.contains_key(name));
    if names.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} had the secret {} on another machine, so nothing was sent",
        spec.label(),
        some_of(&names)
    );
    let flags = names
        .iter()
        .map(|name| format!("--env {}", pasteable(name)));
    let flags = flags.collect::<Vec<_>>().join(" ");
    let hint = format!("add {flags} to pass that from this computer");
    Err(Error::new(ErrorKind::Config, message).hint(hint))
}
