//! A login node's journals and claims, as `src/remote/journal.sh` keeps them.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

#[derive(Default)]
pub struct Journals {
    files: BTreeMap<String, String>,
    /// The latest stamp for each subject.
    claims: HashMap<String, String>,
}

impl Journals {
    pub fn add(&mut self, journal: &str, lines: &str) {
        *self.files.entry(journal.to_owned()).or_default() += &format!("{lines}\n");
    }

    /// Returns the latest stamp.
    pub fn claim(&mut self, subject: &str, stamp: &str) -> String {
        let latest = self.claims.entry(subject.to_owned()).or_default();
        *latest = latest.as_str().max(stamp).to_owned();
        latest.clone()
    }

    pub fn is_latest(&self, subject: &str, stamp: &str) -> bool {
        self.claims[subject] == stamp
    }

    /// As wc prints them.
    pub fn sizes(&self) -> String {
        let files = self.files.iter();
        files
            .map(|(name, text)| format!("{} {name}.jsonl", text.len()))
            .join("\n")
    }

    /// The sections for those that have grown past `cursors`, each with its name.
    pub fn chunks(&self, most_bytes: usize, cursors: &str) -> Vec<(String, String)> {
        let cursors = cursors.split(' ').filter_map(|word| word.split_once(':'));
        let cursors: HashMap<_, _> = cursors.collect();
        let mut chunks = Vec::new();
        for (name, text) in &self.files {
            let start = cursors.get(name.as_str()).unwrap_or(&"0").parse::<usize>();
            if let Some(start) = start.ok().filter(|start| *start < text.len()) {
                let end = text.len().min(start + most_bytes);
                chunks.push((format!("journal {name} {start}"), text[start..end].into()));
            }
        }
        chunks
    }
}
