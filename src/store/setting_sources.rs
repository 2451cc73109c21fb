//! Which of the two files each setting stands in, for `ct targets`.

use std::path::Path;

use serde::Serialize;
use toml::{Table, Value};

use super::project::Project;
use super::{file, project_file, shared_settings};
use crate::model::error::Result;
use crate::model::run::values::Values;
use crate::model::secrets;

const NOT_SETTINGS: [&str; 2] = ["version", "ledger"];
/// The two files' entries add up.
const LISTS: [&str; 2] = ["sbatch", "pass_env"];

#[derive(Serialize)]
pub struct Setting {
    /// As in `targets.hpc1.sbatch`.
    pub key: String,
    /// In TOML, with secrets masked.
    pub value: String,
    pub file: &'static str,
}

/// Without those that are overridden. `None` unless the project has a `ct.toml`.
pub fn list(project: &Project) -> Result<Option<Vec<Setting>>> {
    let shared_path = project.repo.top().join(shared_settings::NAME);
    if !shared_path.exists() {
        return Ok(None);
    }
    let mut own = read(&project.settings_file(), project_file::NAME)?;
    let mut shared = read(&shared_path, shared_settings::NAME)?;
    shared.retain(|setting| applies(setting, &own));
    own.extend(shared);
    own.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(Some(own))
}

fn applies(shared: &Setting, own: &[Setting]) -> bool {
    let has = |key: &str| own.iter().any(|setting| setting.key == key);
    let (table, name) = shared.key.rsplit_once('.').unwrap_or(("", &shared.key));
    if !table.ends_with(".env") && !shared_settings::KEYS.contains(&name) {
        return false;
    }
    let target = table.trim_end_matches(".env");
    if !target.is_empty() && !has(&format!("{target}.path")) {
        return false;
    }
    let is_overridden = has(&shared.key) || name.starts_with("setup") && has(name);
    LISTS.contains(&name) || !is_overridden
}

/// A file that cannot be parsed has been reported already.
fn read(path: &Path, name: &'static str) -> Result<Vec<Setting>> {
    let mut table: Table = file::read_text(path)?.parse().unwrap_or_default();
    table.retain(|key, _| !NOT_SETTINGS.contains(&key));
    let mut settings = Vec::new();
    add_all(&mut settings, "", table, name);
    Ok(settings)
}

fn add_all(settings: &mut Vec<Setting>, prefix: &str, table: Table, file: &'static str) {
    for (name, value) in table {
        let key = format!("{prefix}{name}");
        let value = match value {
            Value::Table(inner) => {
                add_all(settings, &format!("{key}."), inner, file);
                continue;
            }
            _ if prefix.ends_with(".env.") && is_secret(&name, &value) => secrets::MASK.to_owned(),
            value => value.to_string(),
        };
        settings.push(Setting { key, value, file });
    }
}

fn is_secret(name: &str, value: &Value) -> bool {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    let mut variable = Values::from([(name.to_owned(), text)]);
    secrets::mask_secrets(&mut variable);
    variable[name] == secrets::MASK
}
