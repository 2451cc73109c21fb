//! How far this machine has read the journals on one cluster, and what one more look there brings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::claim::ClaimStamp;
use super::line::{Header, JournalLine};
use crate::model::error::{Error, Warning};
use crate::model::names::{Host, Token};
use crate::model::words::count;

/// How much of a journal one call reads. It is more than the longest line that ct writes.
pub const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The clone's absolute path with no links in it, which names the folder of its journals.
    pub clone: String,
    /// The name of this machine's journal.
    pub own: Token,
    pub others: BTreeMap<Token, Cursor>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Always the start of a line.
    pub bytes: u64,
    /// It is not of this project on this host.
    pub is_ignored: bool,
    /// The user has been told that what follows is no whole line.
    has_torn_end: bool,
    /// Those of the journal's machine.
    targets: Vec<Host>,
}

/// The answer of one look at a cluster's journals.
pub struct JournalAnswer {
    pub clone: String,
    pub journals: BTreeSet<Token>,
    /// Of those that have grown.
    pub chunks: Vec<Chunk>,
    /// The cluster's words about those that it cannot read.
    pub troubles: Vec<String>,
    /// Of the claims on what the command is about.
    pub latest_claim: ClaimStamp,
}

pub struct Chunk {
    pub journal: Token,
    pub start: u64,
    pub bytes: Vec<u8>,
}

/// Whose a journal is, by its header.
pub enum Author {
    /// Some machine, for this project and this host.
    Project,
    /// The same for another target that shares the home folder.
    OtherTarget,
    NewerCt,
    /// With why it cannot be used.
    Stranger(String),
}

/// What a reading had that is new.
#[derive(Default)]
pub struct NewLines {
    pub lines: Vec<JournalLine>,
    pub warnings: Vec<Warning>,
    /// Another call will bring more.
    pub has_more: bool,
}

impl Bookmark {
    pub fn new(clone: String) -> Self {
        Self {
            clone,
            own: Token::random(),
            others: BTreeMap::new(),
        }
    }

    pub fn has_other_machines(&self) -> bool {
        self.others.values().any(|cursor| !cursor.is_ignored)
    }

    pub fn targets_of_others(&self) -> impl Iterator<Item = &Host> {
        self.others.values().flat_map(|cursor| &cursor.targets)
    }

    /// Whether [`Self::advance`] would have anything to do.
    pub fn is_behind(&self, reading: &JournalAnswer) -> bool {
        let is_new = |chunk: &Chunk| {
            let cursor = self.others.get(&chunk.journal);
            let is_known_tear = cursor.is_some_and(|cursor| cursor.has_torn_end);
            !is_known_tear || chunk.bytes.contains(&b'\n')
        };
        let has_lost_one = !self
            .others
            .keys()
            .all(|name| reading.journals.contains(name));
        has_lost_one || !reading.troubles.is_empty() || reading.chunks.iter().any(is_new)
    }

    pub fn advance(
        &mut self,
        host: &Host,
        reading: &JournalAnswer,
        author_of: impl Fn(&Header) -> Author,
    ) -> NewLines {
        let mut new = NewLines::default();
        for words in &reading.troubles {
            let warning = Error::warning("a journal in ~/.ct/journals cannot be read");
            new.warnings.push(warning.quoting(words).on(host));
        }
        self.others
            .retain(|name, _| reading.journals.contains(name));
        for chunk in &reading.chunks {
            let mut reader = ChunkReader {
                host,
                path: format!("~/.ct/journals{}/{}.jsonl", self.clone, chunk.journal),
                cursor: self.others.entry(chunk.journal.clone()).or_default(),
                new: &mut new,
            };
            reader.read(chunk, &author_of);
        }
        new
    }
}

struct ChunkReader<'a> {
    host: &'a Host,
    path: String,
    cursor: &'a mut Cursor,
    new: &'a mut NewLines,
}

impl ChunkReader<'_> {
    fn read(&mut self, chunk: &Chunk, author_of: impl Fn(&Header) -> Author) {
        // The cluster starts over in a journal that has become shorter.
        if chunk.start == 0 && self.cursor.bytes > 0 {
            *self.cursor = Cursor::default();
        }
        // Another ct on this machine has read on meanwhile.
        if chunk.start != self.cursor.bytes {
            self.new.has_more = true;
            return;
        }
        let last_newline = chunk.bytes.iter().rposition(|&byte| byte == b'\n');
        let (whole, rest) = chunk.bytes.split_at(last_newline.map_or(0, |at| at + 1));
        let is_full = chunk.bytes.len() >= CHUNK_BYTES;
        if is_full && whole.is_empty() {
            return self.ignore("it has a line that ct cannot have written");
        }
        let mut torn = 0;
        for (position, bytes) in whole.split(|&byte| byte == b'\n').enumerate() {
            match JournalLine::parse(bytes) {
                Some(JournalLine::Header(header)) => match author_of(&header) {
                    Author::Project => self.cursor.targets = header.targets,
                    Author::OtherTarget => return self.cursor.is_ignored = true,
                    Author::NewerCt => return self.ask_for_upgrade(),
                    Author::Stranger(why) => return self.ignore(&why),
                },
                Some(line) if line.fits(self.host) => self.new.lines.push(line),
                _ if bytes.trim_ascii().is_empty() => {}
                _ if position == 0 && self.cursor.has_torn_end => {}
                _ => torn += 1,
            }
        }
        // The end stays unread, since its writer may be in the middle of it.
        let has_torn_end = !is_full && !rest.is_empty();
        let is_known = whole.is_empty() && self.cursor.has_torn_end;
        torn += usize::from(has_torn_end && !is_known);
        self.cursor.has_torn_end = has_torn_end;
        self.cursor.bytes += whole.len() as u64;
        self.new.has_more |= is_full;
        if torn > 0 {
            self.warn_of_torn_lines(torn);
        }
    }

    fn ignore(&mut self, why: &str) {
        self.cursor.is_ignored = true;
        let warning = Error::warning(format!("{} is left out, since {why}", self.path));
        let warning = warning.hint("`ct init .` looks at it again");
        self.new.warnings.push(warning.on(self.host));
    }

    /// Each time, since the journal is read once that is done.
    fn ask_for_upgrade(&mut self) {
        let message = "another machine has a newer ct, so this one cannot tell what that has sent";
        let warning = Error::warning(message).hint("upgrade ct");
        self.new.warnings.push(warning.on(self.host));
    }

    fn warn_of_torn_lines(&mut self, torn: usize) {
        let message = format!(
            "{} of {} cannot be read, so ct may not know all that another machine has sent",
            count(torn, "line"),
            self.path
        );
        let hint = format!("compare `ct runs` with `ct st -a {}`", self.host);
        let warning = Error::warning(message).hint(hint);
        self.new.warnings.push(warning.on(self.host));
    }
}
