//! `--json`: one object, which always has `errors`.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::Ordering;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::{Ui, cannot_print};
use crate::model::error::{Error, Result};

/// For a list that scripts expect, and that a command has nothing for.
pub type EmptyList = [(); 0];

#[derive(Serialize)]
struct Object<'a, T> {
    #[serde(flatten)]
    body: T,
    errors: &'a [Error],
}

/// JSON lets C1 control characters through, and terminals obey them.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if !text.contains(char::is_control) {
            return out.write_all(text.as_bytes());
        }
        for character in text.chars() {
            if character.is_control() {
                write!(out, "\\u{:04x}", u32::from(character))?;
            } else {
                write!(out, "{character}")?;
            }
        }
        Ok(())
    }
}

impl Ui {
    /// Only the first call prints, so that a late error cannot add a second object.
    pub fn json(&self, body: impl Serialize, errors: &[Error]) -> Result<()> {
        let has_printed = self.has_printed_json.swap(true, Ordering::SeqCst);
        if has_printed || !self.has_results() {
            return Ok(());
        }
        write_object(&Object { body, errors }).map_err(cannot_print)
    }
}

fn write_object(object: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    object.serialize(&mut Serializer::with_formatter(&mut out, TerminalSafe))?;
    out.write_all(b"\n")?;
    out.flush()
}

/// The word that JSON has for a status, so that a table says the same.
pub fn word_for(status: impl Serialize) -> String {
    match serde_json::to_value(status) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}
