//! The TOML files that users edit: errors with a line number, and saves that keep their text.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::{TOML_VERSION, check_version, file};
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::sink::Sink;

const MISPLACED: &str = "a setting belongs at the top of the file, above the first [table]";
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Loaded<T> {
    pub value: T,
    /// One for each key that ct does not use.
    warnings: Vec<Warning>,
}

impl<T> Loaded<T> {
    pub fn report_to(self, sink: &dyn Sink) -> T {
        for warning in &self.warnings {
            sink.warn(warning);
        }
        self.value
    }
}

/// `keys` are the names that a mistyped one is compared with. `None` if the file is missing.
pub fn load<T: DeserializeOwned>(path: &Path, keys: &[&str]) -> Result<Option<Loaded<T>>> {
    let Some(text) = read(path)? else {
        return Ok(None);
    };
    let document =
        toml::de::DeTable::parse(&text).map_err(|error| explain(path, &text, keys, error))?;
    // A newer format may differ in any way, so its version says more than its first surprise.
    check_version(version_of(document.get_ref()), TOML_VERSION, path)?;
    let mut warnings = Vec::new();
    let parsed = serde_ignored::deserialize(toml::Deserializer::from(document), |key| {
        let key = key.to_string();
        if key != "version" {
            warnings.push(unused_key(path, &key, keys));
        }
    });
    let value = parsed.map_err(|error| explain(path, &text, keys, error))?;
    Ok(Some(Loaded { value, warnings }))
}

fn version_of(document: &toml::de::DeTable) -> u32 {
    let integer = document
        .get("version")
        .and_then(|value| value.get_ref().as_integer());
    integer
        .and_then(|integer| integer.as_str().parse().ok())
        .unwrap_or(0)
}

fn read(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = file::read(path)? else {
        return Ok(None);
    };
    String::from_utf8(bytes).map(Some).map_err(|error| {
        let offset = error.utf8_error().valid_up_to();
        broken(
            path,
            error.as_bytes(),
            offset,
            "this is not UTF-8, which TOML must be",
        )
    })
}

fn unused_key(path: &Path, key: &str, keys: &[&str]) -> Warning {
    let warning = Error::warning(format!("{}: ct does not use the key {key}", path.display()));
    let name = key.rsplit('.').next().unwrap_or(key);
    if name == "poll" {
        return warning.hint("it belongs under a host's table, such as [hosts.hpc1]");
    }
    if ["path", "sbatch", "env", "fetch"].contains(&name) {
        return warning.hint("it belongs under a target's table, such as [targets.hpc1]");
    }
    if keys.contains(&name) {
        return warning.hint(MISPLACED);
    }
    warning
        .hint("it is kept as it is")
        .suggesting(name, keys.iter().copied())
}

fn explain(path: &Path, text: &str, keys: &[&str], cause: toml::de::Error) -> Error {
    // The parser's first error may be what a mistake further up made of a later line.
    let (_, syntax_errors) = toml::de::DeTable::parse_recoverable(text);
    let cause = syntax_errors
        .into_iter()
        .min_by_key(offset_of)
        .unwrap_or(cause);
    let error = broken(path, text.as_bytes(), offset_of(&cause), cause.message());

    let before = text.get(..offset_of(&cause)).unwrap_or_default();
    let (lines_above, start_of_line) = before.rsplit_once('\n').unwrap_or_default();
    let key = start_of_line.trim_end_matches([' ', '=']);
    if keys.contains(&key) && lines_above.contains("[ledger") {
        return error.hint(MISPLACED);
    }
    error
}

fn offset_of(error: &toml::de::Error) -> usize {
    error.span().map_or(0, |span| span.start)
}

fn broken(path: &Path, content: &[u8], offset: usize, cause: &str) -> Error {
    let line = content
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1;
    let message = format!("{}, line {line}: {}", path.display(), cause.trim());
    Error::new(ErrorKind::Config, message).hint("fix the file; ct has not changed it")
}

/// A file that is being changed. It is read anew for that, so that edits made during a prompt survive.
pub struct Document {
    path: PathBuf,
    toml: DocumentMut,
    has_byte_order_mark: bool,
    has_windows_line_ends: bool,
}

impl Document {
    /// A missing file is an empty document.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, &read(path)?.unwrap_or_default())
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let parsed = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .parse::<DocumentMut>();
        let toml = parsed.map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            broken(path, text.as_bytes(), offset, error.message())
        })?;
        let mut document = Self {
            path: path.to_owned(),
            toml,
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            has_windows_line_ends: text.contains("\r\n"),
        };
        document.set(&[], "version", i64::from(TOML_VERSION))?;
        Ok(document)
    }

    pub fn has(&self, key: &str) -> bool {
        self.toml.contains_key(key)
    }

    /// Sets a value and keeps the comments around it. An equal value keeps its spelling too.
    pub fn set(&mut self, tables: &[&str], key: &str, value: impl Into<Value>) -> Result<()> {
        let table = self.table(tables)?;
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => update(old, value.into()),
            None => {
                table.insert(key, Item::Value(value.into()));
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, tables: &[&str], key: &str) -> Result<()> {
        self.table(tables)?.remove(key);
        Ok(())
    }

    /// Makes sure that `[name]` stands in the file, even with nothing under it.
    pub fn show_header(&mut self, name: &str) -> Result<()> {
        self.table(&[name])?;
        if let Some(table) = self.toml.get_mut(name).and_then(Item::as_table_mut) {
            table.set_implicit(false);
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        let mut text = self.toml.to_string();
        if self.has_windows_line_ends {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.has_byte_order_mark {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        text
    }

    /// The table at this path of names, in whichever spelling the file has it. A new one has no
    /// header while it holds only other tables.
    fn table(&mut self, names: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.toml.as_table_mut();
        for name in names {
            if !table.get(name).is_some_and(Item::is_table_like) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(name, Item::Table(new));
            }
            let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
            table = inner
                .ok_or_else(|| broken(&self.path, b"", 0, "ct cannot add to a table in it"))?;
        }
        Ok(table)
    }
}

fn update(old: &mut Value, mut new: Value) {
    if let Value::Array(old_items) = old
        && let Value::Array(new_items) = &new
    {
        return update_array(old_items, new_items);
    }
    let is_equal = old.as_str() == new.as_str() && old.as_integer() == new.as_integer();
    if !is_equal {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    }
}

/// An item that stays keeps its quotes and its comment.
fn update_array(array: &mut Array, new_items: &Array) {
    let old_items: Vec<Value> = array.iter().cloned().collect();
    array.clear();
    for item in new_items {
        match old_items.iter().find(|old| old.as_str() == item.as_str()) {
            Some(old) => array.push_formatted(old.clone()),
            None => array.push(item.clone()),
        }
    }
}
