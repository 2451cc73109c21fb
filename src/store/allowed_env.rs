//! The variables that only `ct.toml` names, and that the user has agreed to pass.

use std::collections::BTreeSet;
use std::path::PathBuf;

use itertools::Itertools;

use super::file;
use super::project::Project;
use crate::model::error::Result;

/// It has a name on each line.
fn path(project: &Project) -> PathBuf {
    project.state_folder().join("allowed-env")
}

pub(super) fn load(project: &Project) -> Result<BTreeSet<String>> {
    let text = file::read_text(&path(project))?;
    Ok(text.lines().map(String::from).collect())
}

pub(super) fn add(project: &Project, names: &BTreeSet<String>) -> Result<()> {
    let all = &load(project)? | names;
    file::replace(&path(project), &format!("{}\n", all.iter().join("\n")))
}
