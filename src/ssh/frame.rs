//! Finds a script's sections in what comes back. Text outside the markers is never data.

use std::sync::LazyLock;

use crate::model::error::{Error, ErrorKind};

/// A queue of about 250,000 rows. Logs and files are streamed and have no limit.
pub const LARGEST_REPLY: usize = 64 << 20;
const MARKER_START: u8 = 0x1e;
const LONGEST_MARKER: usize = 256;
const LONGEST_COMPLAINT: usize = 16 << 10;

/// Random, so that no greeting, job name or log can pass for a marker.
pub fn tag() -> &'static str {
    static TAG: LazyLock<String> =
        LazyLock::new(|| (0..16).map(|_| fastrand::lowercase()).collect());
    &TAG
}

/// Stands between the fields of a row, since Slurm escapes nothing.
pub fn separator() -> &'static str {
    static SEPARATOR: LazyLock<String> =
        LazyLock::new(|| format!("~{}", tag()[..6].to_uppercase()));
    &SEPARATOR
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    Open { name: &'a str, seconds: u64 },
    Data(&'a [u8]),
    Close { status: i32, complaint: String },
    End,
}

#[derive(Default)]
enum Place {
    #[default]
    Outside,
    InData,
    InComplaint(i32, Vec<u8>),
}

#[derive(Default)]
pub struct Decoder {
    /// Bytes that may yet turn out to be a marker.
    held: Vec<u8>,
    place: Place,
}

pub type Listener<'a> = dyn FnMut(Event) -> Result<(), Error> + 'a;

pub fn garbled(what: &str) -> Error {
    Error::new(ErrorKind::Reply, format!("cannot read the reply: {what}"))
        .hint("CT_SSH=echo in front of the command prints the script that was sent")
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8], listener: &mut Listener) -> Result<(), Error> {
        let mut input = std::mem::take(&mut self.held);
        input.extend_from_slice(bytes);
        let prefix = format!("{}{} ", char::from(MARKER_START), tag());
        let could_be_marker = |text: &[u8]| text.iter().zip(prefix.as_bytes()).all(|(a, b)| a == b);
        let mut rest = &input[..];
        loop {
            // `contains` is far quicker than the search, and most data has no such byte.
            let places = 0..if rest.contains(&MARKER_START) {
                rest.len()
            } else {
                0
            };
            let start = places
                .into_iter()
                .find(|&at| rest[at] == MARKER_START && could_be_marker(&rest[at..]));
            let (text, marker) = rest.split_at(start.unwrap_or(rest.len()));
            match &mut self.place {
                Place::InData if !text.is_empty() => listener(Event::Data(text))?,
                Place::InComplaint(_, words) => {
                    words.extend(text.iter().take(LONGEST_COMPLAINT - words.len()))
                }
                _ => {}
            }
            let Some(end) = marker
                .iter()
                .take(LONGEST_MARKER)
                .position(|&byte| byte == b'\n')
            else {
                self.held = marker.to_vec();
                return if marker.len() < LONGEST_MARKER {
                    Ok(())
                } else {
                    Err(garbled("a marker has no end"))
                };
            };
            self.marker(
                &String::from_utf8_lossy(&marker[prefix.len()..end]),
                listener,
            )?;
            rest = &marker[end + 1..];
        }
    }

    fn marker(&mut self, line: &str, listener: &mut Listener) -> Result<(), Error> {
        let out_of_place = || garbled("its sections are out of order");
        let words: Vec<&str> = line.splitn(3, ' ').collect();
        match (std::mem::take(&mut self.place), &words[..]) {
            (Place::Outside, ["end"]) => listener(Event::End),
            (Place::Outside, ["section", seconds, name]) => {
                self.place = Place::InData;
                let seconds: u16 = seconds.parse().map_err(|_| out_of_place())?;
                listener(Event::Open {
                    name,
                    seconds: seconds.into(),
                })
            }
            (Place::InData, ["status", status]) => {
                self.place =
                    Place::InComplaint(status.parse().map_err(|_| out_of_place())?, Vec::new());
                Ok(())
            }
            (Place::InComplaint(status, words), ["close"]) => listener(Event::Close {
                status,
                complaint: String::from_utf8_lossy(&words).into_owned(),
            }),
            _ => Err(out_of_place()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub status: i32,
    pub output: String,
    pub complaint: String,
}

impl Section {
    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    /// As timeout(1) reports it, after TERM or after KILL.
    pub fn timed_out(&self) -> bool {
        matches!(self.status, 124 | 137)
    }
}

/// The sections of a script that came back whole.
#[derive(Debug, Default)]
pub struct Reply {
    pub sections: Vec<Section>,
    open: (String, Vec<u8>),
    size: usize,
}

impl Reply {
    pub fn take(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::End => {}
            Event::Open { name, .. } => self.open = (name.to_owned(), Vec::new()),
            Event::Data(data) => {
                self.size += data.len();
                self.open.1.extend_from_slice(data);
            }
            Event::Close { status, complaint } => {
                let (name, output) = std::mem::take(&mut self.open);
                self.size += LONGEST_MARKER + complaint.len();
                let output = String::from_utf8_lossy(&output).into_owned();
                self.sections.push(Section {
                    name,
                    status,
                    output,
                    complaint,
                });
            }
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

    pub fn section(&self, name: &str) -> Result<&Section, Error> {
        self.find(name)
            .ok_or_else(|| garbled(&format!("it has no section {name:?}")))
    }

    /// What a section printed, if it ran and succeeded.
    pub fn output(&self, name: &str) -> Option<&str> {
        self.find(name)
            .filter(|section| section.succeeded())
            .map(|section| section.output.trim_end_matches('\n'))
    }

    /// The sections named `KIND DETAIL`, with the detail.
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Section)> {
        self.sections.iter().filter_map(move |section| {
            let (first, detail) = section.name.split_once(' ').unwrap_or((&section.name, ""));
            (first == kind).then_some((detail, section))
        })
    }
}
