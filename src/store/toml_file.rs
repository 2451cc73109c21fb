//! The TOML files that users edit: errors with a line number, and saves that keep their text.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{VERSION, Versioned, check_version, file};
use crate::model::error::{Error, ErrorKind};
use crate::view;

const MISPLACED: &str = "a setting belongs at the top of the file, above the first [table]";
const BYTE_ORDER_MARK: &str = "\u{feff}";

fn broken(path: &Path, content: &[u8], offset: usize, cause: &str) -> Error {
    let line = content
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1;
    Error::new(
        ErrorKind::Config,
        format!("{}, line {line}: {}", path.display(), cause.trim()),
    )
    .hint("mend the file; ct has not changed it")
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    let decode = |bytes| {
        String::from_utf8(bytes).map_err(|error| {
            broken(
                path,
                error.as_bytes(),
                error.utf8_error().valid_up_to(),
                "this is not UTF-8, which TOML must be",
            )
        })
    };
    file::read(path)?.map(decode).transpose()
}

/// Warns of each key that `T` has no field for, suggesting one of `keys`. With no `keys` it is silent.
pub fn load<T: DeserializeOwned>(path: &Path, keys: &[&str]) -> Result<Option<T>, Error> {
    let Some(text) = read(path)? else {
        return Ok(None);
    };
    let mut unknown = Vec::new();
    let parsed = toml::Deserializer::parse(&text).and_then(|document| {
        serde_ignored::deserialize(document, |key| unknown.push(key.to_string()))
    });
    // A newer format may differ in any way, so its version says more than its first surprise.
    if parsed.is_err() || !unknown.is_empty() {
        toml::from_str(&text)
            .map_or(Ok(()), |Versioned { version }| check_version(version, path))?;
    }
    for key in unknown.into_iter().filter(|_| !keys.is_empty()) {
        let error = Error::new(
            ErrorKind::Config,
            format!("{}: ct does not use the key {key}", path.display()),
        );
        let name = key.rsplit('.').next().unwrap_or(&key);
        view::warn_of(&match keys.contains(&name) {
            true => error.hint(MISPLACED),
            false => error.suggesting(name, keys.iter().copied(), "it is kept as it is"),
        });
    }
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    parsed.map(Some).map_err(|error| {
        // The parser's first error may be what a mistake further up made of a later line.
        let error = toml::de::DeTable::parse_recoverable(&text)
            .1
            .into_iter()
            .min_by_key(start)
            .unwrap_or(error);
        let described = broken(path, text.as_bytes(), start(&error), error.message());
        let (above, line) = text
            .get(..start(&error))
            .and_then(|before| before.rsplit_once('\n'))
            .unwrap_or_default();
        let is_setting =
            keys.contains(&line.trim_end_matches([' ', '='])) && above.contains("[ledger");
        if is_setting {
            described.hint(MISPLACED)
        } else {
            described
        }
    })
}

/// The file's new text after `change`. It is read anew, so that edits made during a prompt survive.
pub fn edited(path: &Path, change: impl FnOnce(&mut Table) -> Option<()>) -> Result<String, Error> {
    let old = read(path)?.unwrap_or_default();
    let mut document: DocumentMut = old.trim_start_matches(BYTE_ORDER_MARK).parse().map_err(
        |error: toml_edit::TomlError| {
            broken(
                path,
                old.as_bytes(),
                error.span().map_or(0, |span| span.start),
                error.message(),
            )
        },
    )?;
    set(document.as_table_mut(), "version", i64::from(VERSION));
    change(&mut document).ok_or_else(|| broken(path, b"", 0, "ct cannot add to a table in it"))?;
    let mut new = document.to_string();
    if old.contains("\r\n") {
        new = new.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(if old.starts_with(BYTE_ORDER_MARK) {
        format!("{BYTE_ORDER_MARK}{new}")
    } else {
        new
    })
}

/// Sets a value and keeps the comments around it. An equal value keeps its spelling too.
pub fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) else {
        table.insert(key, Item::Value(value));
        return;
    };
    match (old, &value) {
        (Value::Array(old), Value::Array(new)) => {
            let kept = |item: &Value| {
                old.iter()
                    .find(|old| old.as_str() == item.as_str())
                    .unwrap_or(item)
                    .clone()
            };
            let items: Vec<_> = new.iter().map(kept).collect();
            old.clear();
            for item in items {
                if item.decor().prefix().is_some() {
                    old.push_formatted(item)
                } else {
                    old.push(item)
                }
            }
        }
        (old, _) if old.as_str() == value.as_str() && old.as_integer() == value.as_integer() => {}
        (old, _) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
    }
}

/// The table at `key`, in whichever spelling the file has it. A new one has no header while it
/// holds only other tables.
pub fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if parent.get(key).is_none_or(|item| !item.is_table_like()) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}
