//! Objects through the git program, for the repositories that git2 cannot read.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;

use super::{Commit, Git, Objects, TreeFile};
use crate::model::names::ObjectId;

const LINK_MODE: &str = "120000";

impl Objects for Git {
    fn commit(&self, revision: &str) -> Option<Commit> {
        let args = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%H %ct %s",
            revision,
            "--",
        ];
        let line = self.text(&args).ok()?;
        let [id, time, subject] = line.splitn(3, ' ').collect_array()?;
        Some(Commit {
            id: id.parse().ok()?,
            subject: subject.to_owned(),
            made_at: Timestamp::from_second(time.parse().ok()?).unwrap_or_default(),
        })
    }

    fn head_ref(&self) -> Option<String> {
        self.text(&["symbolic-ref", "-q", "HEAD"]).ok()
    }

    fn tags(&self) -> BTreeSet<String> {
        let names = self.text(&["rev-parse", "--symbolic-full-name", "--tags"]);
        names
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect()
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.text(&["config", key]).ok()
    }

    fn files(&self, commit: &ObjectId, path: &str) -> Result<Vec<TreeFile>> {
        let call = self.call().env("GIT_LITERAL_PATHSPECS", "1");
        let listing = call.run(&["ls-tree", "-r", "-z", commit.as_str(), "--", path])?;
        let entries = listing.split(|&byte| byte == 0);
        let files: Vec<_> = entries.filter_map(parse_tree_entry).collect();
        if files.len() > 1 {
            self.prefetch(commit, path);
        }
        Ok(files)
    }

    /// The program is told of them at each call.
    fn add_objects(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        each: &mut dyn FnMut(&ObjectId, &[u8]),
    ) -> Result<()> {
        let wanted: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
        let output = self.call().input(wanted).run(&["cat-file", "--batch"])?;
        let mut rest = &output[..];
        for blob in blobs {
            let Some(header_end) = rest.iter().position(|&byte| byte == b'\n') else {
                break;
            };
            let size = size_in_header(&rest[..header_end]);
            rest = &rest[header_end + 1..];
            if let Some(size) = size
                && let Some(content) = rest.get(..size)
            {
                each(blob, content);
                rest = rest.get(size + 1..).unwrap_or_default();
            }
        }
        Ok(())
    }
}

impl Git {
    /// A partial clone would otherwise fetch each missing blob over a connection of its own.
    fn prefetch(&self, commit: &ObjectId, path: &str) {
        let tree = format!("{commit}:{path}");
        let Ok(listed) = self.text(&["rev-list", "--objects", "--missing=print", &tree]) else {
            return;
        };
        let missing = listed
            .lines()
            .filter_map(|line| line.strip_prefix('?'))
            .join("\n");
        if missing.is_empty() {
            return;
        }
        let call = self
            .call()
            .setting("fetch.negotiationAlgorithm=noop")
            .input(missing);
        let _ = call.run(&[
            "fetch",
            "-q",
            "--no-tags",
            "--filter=blob:none",
            "--stdin",
            "origin",
        ]);
    }
}

/// `MODE blob ID<tab>PATH`
fn parse_tree_entry(entry: &[u8]) -> Option<TreeFile> {
    let tab = entry.iter().position(|&byte| byte == b'\t')?;
    let facts = str::from_utf8(&entry[..tab]).ok()?;
    let [mode, "blob", blob] = facts.split(' ').collect_array()? else {
        return None;
    };
    Some(TreeFile {
        path: entry[tab + 1..].to_vec(),
        blob: blob.parse().ok()?,
        is_link: mode == LINK_MODE,
    })
}

/// The header is `ID TYPE SIZE`, or `ID missing`.
fn size_in_header(header: &[u8]) -> Option<usize> {
    String::from_utf8_lossy(header)
        .split(' ')
        .nth(2)?
        .parse()
        .ok()
}
