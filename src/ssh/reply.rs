//! What came back from a script, section by section.

use std::string::FromUtf8Error;

use super::frame::{Event, garbled};
use crate::model::error::Result;

/// A queue of about 250,000 rows. Logs and files are streamed and have no limit.
pub(super) const LARGEST_REPLY: usize = 64 << 20;
/// What a section counts for besides its text, so that endless empty ones reach the limit too.
const SECTION_OVERHEAD: usize = 256;

/// What one command of a script printed, and how it ended.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// `KIND`, or `KIND DETAIL`.
    pub name: String,
    pub status: i32,
    pub output: String,
    /// The output as it came, if that is not UTF-8.
    pub bytes: Option<Vec<u8>>,
    pub stderr: String,
}

impl Section {
    pub fn kind(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }

    pub fn detail(&self) -> &str {
        self.name.split_once(' ').map_or("", |(_, detail)| detail)
    }

    pub fn data(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.output.as_bytes())
    }

    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    /// As timeout(1) reports it, after TERM or after KILL.
    pub fn timed_out(&self) -> bool {
        matches!(self.status, 124 | 137)
    }

    pub fn lacked_its_program(&self) -> bool {
        self.status == 127
    }
}

/// The sections that came back whole.
#[derive(Debug, Default)]
pub struct Reply {
    pub sections: Vec<Section>,
    open_name: String,
    open_output: Vec<u8>,
    size: usize,
}

impl Reply {
    pub fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Open { name, .. } => {
                self.open_name = name.to_owned();
                self.open_output.clear();
            }
            Event::Data(data) => {
                self.size += data.len();
                self.open_output.extend_from_slice(data);
            }
            Event::Close { status, stderr } => {
                self.size += SECTION_OVERHEAD + stderr.len();
                let output = std::mem::take(&mut self.open_output);
                self.sections.push(Section {
                    name: std::mem::take(&mut self.open_name),
                    status,
                    output: String::from_utf8_lossy(&output).into_owned(),
                    bytes: String::from_utf8(output)
                        .err()
                        .map(FromUtf8Error::into_bytes),
                    stderr,
                });
            }
            Event::End => {}
        }
        if self.size > LARGEST_REPLY {
            return Err(garbled(&format!(
                "it is larger than {} MiB",
                LARGEST_REPLY >> 20
            )));
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn section(&self, name: &str) -> Result<&Section> {
        self.find(name)
            .ok_or_else(|| garbled(&format!("it has no section {name:?}")))
    }

    /// What a section printed, if it ran and succeeded.
    pub fn output(&self, name: &str) -> Option<&str> {
        let section = self.find(name).filter(|section| section.succeeded())?;
        Some(section.output.trim_end_matches('\n'))
    }

    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Section> {
        self.sections
            .iter()
            .filter(move |section| section.kind() == kind)
    }
}
