//! A project's settings for one cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};

use crate::model::remote_path::RemotePath;
use crate::model::run::spec::{Defaults, OtherSettings};
use crate::model::run::values::{self, Values};
use crate::model::secrets;
use crate::model::slurm::directives::Directives;
use crate::model::slurm::options::NamedOptions;
use crate::model::slurm::sbatch_option::SbatchOption;

/// The lock and requirements files of uv, pip, conda and pixi.
const USUAL_SETUP_FILES: [&str; 14] = [
    "uv.lock",
    "pyproject.toml",
    ".python-version",
    "pylock.toml",
    "setup.py",
    "setup.cfg",
    "requirements*.txt",
    "requirements/*",
    "environment*.yml",
    "environment*.yaml",
    "conda-lock.yml",
    "conda*.lock",
    "pixi.toml",
    "pixi.lock",
];

#[derive(Clone, Debug, Deserialize)]
pub struct Target {
    pub path: RemotePath,
    #[serde(default)]
    pub sbatch: Vec<SbatchOption>,
    #[serde(default, deserialize_with = "variables")]
    pub env: Values,
    /// With the project's own.
    #[serde(default, deserialize_with = "variable_names")]
    pub pass_env: BTreeSet<String>,
    /// Those of them that only `ct.toml` names, and that the user has not agreed to.
    #[serde(skip)]
    pub unconfirmed_env: BTreeSet<String>,
    /// `None` tries origin first.
    pub fetch: Option<Fetch>,
    pub setup: Option<String>,
    pub setup_files: Option<Vec<String>>,
}

/// Where a clone gets its commits.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fetch {
    Origin,
    Laptop,
}

/// The command that makes a clone's environment, and the files that it depends on.
#[derive(Clone)]
pub struct Setup<'a> {
    pub command: &'a str,
    /// As git's pathspecs.
    pub files: Vec<&'a str>,
}

impl Target {
    pub fn at(path: RemotePath) -> Self {
        Self {
            path,
            sbatch: Vec::new(),
            env: Values::new(),
            pass_env: BTreeSet::new(),
            unconfirmed_env: BTreeSet::new(),
            fetch: None,
            setup: None,
            setup_files: None,
        }
    }

    pub fn setup(&self) -> Option<Setup<'_>> {
        let command = self
            .setup
            .as_deref()
            .filter(|command| !command.trim().is_empty())?;
        let files = match &self.setup_files {
            Some(files) => files.iter().map(String::as_str).collect(),
            None => USUAL_SETUP_FILES.to_vec(),
        };
        Some(Setup { command, files })
    }

    /// Its own options win.
    pub fn add_defaults(&mut self, mut options: Vec<SbatchOption>) {
        let own = NamedOptions::of("", &self.sbatch);
        options.retain(|option| !own.overrules(option));
        self.sbatch.splice(..0, options);
    }

    pub fn on_top_of(&self, other: &OtherSettings) -> Self {
        let mut target = self.clone();
        target.add_defaults(other.options.clone());
        target.env = other.env.clone();
        // A masked value would be read from this computer's environment.
        target.env.retain(|name, value| {
            !secrets::is_secret_variable(name, value) && value != secrets::MASK
        });
        target.env.extend(self.env.clone());
        target
    }

    /// sbatch lets the command line beat the script, so a default that either sets is left out.
    pub fn defaults_for(&self, script: &str, flags: &[SbatchOption], values: &Values) -> Defaults {
        let named = NamedOptions::of(script, flags);
        let mut options = self.sbatch.clone();
        options.retain(|option| !named.overrules(option));

        let export = Directives::read(script, flags).export.unwrap_or_default();
        let exported: Vec<_> = export
            .split(',')
            .filter_map(|item| Some(item.split_once('=')?.0))
            .collect();
        let mut env = self.env.clone();
        env.retain(|name, _| !values.contains_key(name) && !exported.contains(&name.as_str()));
        secrets::mask_secrets(&mut env);
        Defaults {
            options,
            env,
            passed_env: self.pass_env.clone(),
        }
    }
}

pub fn variable_names<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<String>, D::Error> {
    let names = BTreeSet::<String>::deserialize(from)?;
    for name in &names {
        values::check_name_alone(name).map_err(serde::de::Error::custom)?;
    }
    Ok(names)
}

/// People write `THREADS = 4` with no quotes.
pub fn variables<'de, D: Deserializer<'de>>(from: D) -> Result<Values, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "a variable's value must be a whole number, or else stand in quotes"
    )]
    enum Value {
        Text(String),
        Number(i64),
    }
    let mut variables = Values::new();
    for (name, value) in BTreeMap::<String, Value>::deserialize(from)? {
        values::check_name(&name).map_err(serde::de::Error::custom)?;
        let text = match value {
            Value::Text(text) => text,
            Value::Number(number) => number.to_string(),
        };
        variables.insert(name, text);
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_default_gives_way_to_any_spelling_and_any_conflicting_option() {
        let target: Target = toml::from_str(
            r#"path = "a"
            sbatch = ["--partition=work", "--mem=8G", "--gres=gpu:1", "-A lab"]
            env = { DATA = "/d", THREADS = 4 }"#,
        )
        .unwrap();
        // The script's directive, a flag, and the defaults that are left out.
        for (directive, flag, dropped) in [
            ("--time=1", "-N2", ""),
            ("-p gpu", "-N2", "--partition=work"),
            ("-Hpgpu", "-N2", "--partition=work"),
            ("--part gpu # --mem=1", "-N2", "--partition=work"),
            ("--mem-per-cpu=1G", "--account=x", "--mem=8G -Alab"),
            ("--mem-bind=local", "-G2", "--gres=gpu:1"),
            ("--gpus-per-node 2", "--gres-flags=x", "--gres=gpu:1"),
            ("--gres=lscratch:10", "-N2", "--gres=gpu:1"),
            ("--export=ALL,DATA=/e,THREADS", "-N2", "DATA"),
            ("-J x\necho\n#SBATCH -p late", "-N2", ""),
        ] {
            let kept = target.defaults_for(
                &format!("#!/bin/sh\n#SBATCH {directive}\n"),
                &[flag.parse().unwrap()],
                &Values::new(),
            );
            let options = target
                .sbatch
                .iter()
                .filter(|option| !kept.options.contains(option))
                .map(SbatchOption::as_str);
            let names = target
                .env
                .keys()
                .filter(|name| !kept.env.contains_key(*name))
                .map(String::as_str);
            assert_eq!(
                options.chain(names).join(" "),
                dropped,
                "{directive} {flag}"
            );
        }
    }
}
