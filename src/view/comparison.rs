//! `ct show A B`

use serde::Serialize;

use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::results::comparison::{Difference, Fact};
use crate::sink::Sink;

const MOST_FILES: usize = 30;

#[derive(Serialize)]
pub struct Comparison {
    pub a: String,
    pub b: String,
    pub differences: Vec<Difference>,
    /// `None` if this clone lacks one of the commits.
    pub files: Option<Vec<String>>,
    /// `None` if the commits are the same.
    pub diff_command: Option<String>,
}

impl Report for Comparison {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("WHAT", Fit::Whole),
            (&self.a, Fit::Wrap),
            (&self.b, Fit::Wrap),
        ]);
        for Difference { what, a, b } in &self.differences {
            table.add(&[
                what,
                &or_empty(a.as_ref().map(in_words)),
                &or_empty(b.as_ref().map(in_words)),
            ]);
        }
        ui.table(&table)?;
        if table.is_empty() {
            ui.note("they differ in nothing that ct knows");
        }
        let Some(command) = &self.diff_command else {
            return Ok(());
        };
        let mut lines = vec![String::new()];
        match &self.files {
            None => lines.push("this clone lacks one of the commits".to_owned()),
            Some(files) if files.is_empty() => {
                lines.push("the commits have the same files".to_owned())
            }
            Some(files) => {
                lines.push("files that differ:".to_owned());
                lines.extend(
                    files
                        .iter()
                        .take(MOST_FILES)
                        .map(|file| format!("  {file}")),
                );
                if files.len() > MOST_FILES {
                    lines.push(format!("  and {} more", files.len() - MOST_FILES));
                }
            }
        }
        lines.push(format!("the whole diff: {command}"));
        ui.lines(&lines)
    }
}

fn in_words(fact: &Fact) -> String {
    match fact {
        Fact::Text(text) => text.clone(),
        Fact::Number(number) => number.brief(),
    }
}
