//! The values that jobs get and that ct never prints, stores or puts on a command line. They travel
//! as a script's input.

use std::collections::BTreeMap;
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
use crate::ssh::cannot_send;

pub struct Secrets<'a> {
    targets: &'a BTreeMap<Host, Target>,
}

impl<'a> Secrets<'a> {
    pub fn of(targets: &'a BTreeMap<Host, Target>) -> Self {
        Self { targets }
    }

    /// Fails unless each job can have all its values.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        for spec in plan.jobs.iter().map(|job| &job.step.spec) {
            for name in spec.secret_names() {
                self.value(&name, spec)?;
            }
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
