//! Finds a script's sections in what comes back. Text outside the markers is never data.

use std::sync::LazyLock;

use crate::model::error::{Error, ErrorKind, Result};

const MARKER_START: u8 = 0x1e;
const LONGEST_MARKER: usize = 256;
const LONGEST_STDERR: usize = 16 << 10;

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

pub fn garbled(what: &str) -> Error {
    Error::new(ErrorKind::Reply, format!("cannot read the reply: {what}"))
        .hint("CT_TRACE=1 in front of the command prints the script that was sent")
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// A section begins, and may take so many seconds.
    Open {
        name: &'a str,
        seconds: u64,
    },
    Data(&'a [u8]),
    /// A section ends, with its command's status and stderr.
    Close {
        status: i32,
        stderr: String,
    },
    /// The script ran whole.
    End,
}

pub type Listener<'a> = dyn FnMut(Event) -> Result<()> + 'a;

#[derive(Default)]
enum State {
    #[default]
    Outside,
    InData,
    InStderr {
        status: i32,
        words: Vec<u8>,
    },
}

#[derive(Default)]
pub struct Decoder {
    /// Bytes that may yet turn out to be a marker.
    held: Vec<u8>,
    state: State,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8], listener: &mut Listener) -> Result<()> {
        let mut input = std::mem::take(&mut self.held);
        input.extend_from_slice(bytes);
        let prefix = format!("{}{} ", char::from(MARKER_START), tag());
        let mut rest = &input[..];
        loop {
            let start = find_marker(rest, prefix.as_bytes()).unwrap_or(rest.len());
            let (text, marker) = rest.split_at(start);
            self.take_text(text, listener)?;
            let line_end = marker
                .iter()
                .take(LONGEST_MARKER)
                .position(|&byte| byte == b'\n');
            let Some(line_end) = line_end else {
                return self.hold(marker);
            };
            let line = String::from_utf8_lossy(&marker[prefix.len()..line_end]);
            self.take_marker(&line, listener)?;
            rest = &marker[line_end + 1..];
        }
    }

    fn hold(&mut self, unfinished_marker: &[u8]) -> Result<()> {
        if unfinished_marker.len() >= LONGEST_MARKER {
            return Err(garbled("a marker has no end"));
        }
        self.held = unfinished_marker.to_vec();
        Ok(())
    }

    fn take_text(&mut self, text: &[u8], listener: &mut Listener) -> Result<()> {
        match &mut self.state {
            State::InData if !text.is_empty() => listener(Event::Data(text))?,
            State::InStderr { words, .. } => {
                let room = LONGEST_STDERR - words.len();
                words.extend(text.iter().take(room));
            }
            _ => {}
        }
        Ok(())
    }

    fn take_marker(&mut self, line: &str, listener: &mut Listener) -> Result<()> {
        let words: Vec<&str> = line.splitn(3, ' ').collect();
        match (std::mem::take(&mut self.state), &words[..]) {
            (State::Outside, ["end"]) => listener(Event::End),
            (State::Outside, ["section", seconds, name]) => {
                let seconds: u16 = seconds.parse().map_err(|_| out_of_order())?;
                self.state = State::InData;
                listener(Event::Open {
                    name,
                    seconds: seconds.into(),
                })
            }
            (State::InData, ["status", status]) => {
                let status = status.parse().map_err(|_| out_of_order())?;
                self.state = State::InStderr {
                    status,
                    words: Vec::new(),
                };
                Ok(())
            }
            (State::InStderr { status, words }, ["close"]) => {
                let stderr = String::from_utf8_lossy(&words).into_owned();
                listener(Event::Close { status, stderr })
            }
            _ => Err(out_of_order()),
        }
    }
}

/// Where `prefix` starts, or as much of it as there is room for at the end of `bytes`.
fn find_marker(bytes: &[u8], prefix: &[u8]) -> Option<usize> {
    // `contains` is far quicker than the search, and most data has no such byte.
    if !bytes.contains(&MARKER_START) {
        return None;
    }
    (0..bytes.len()).find(|&start| {
        let rest = &bytes[start..];
        rest[0] == MARKER_START && (rest.starts_with(prefix) || prefix.starts_with(rest))
    })
}

fn out_of_order() -> Error {
    garbled("its sections are out of order")
}
