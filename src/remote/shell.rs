//! The model's paths as words of shell: for a script, and as a person would type them.

use crate::model::remote_path::{RemotePath, Segment};
use crate::model::slurm::log_pattern::{self, Piece};
use crate::ssh::word::Word;

/// Who a word is written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Script,
    ByHand,
}

/// A folder. A relative one starts at home, wherever the login files leave the shell.
pub fn folder(path: &RemotePath, style: Style) -> Word {
    let mut word = Word::default();
    if path.is_relative() {
        word.push(&home("", style));
    }
    word.push(&exact(path, style));
    word
}

/// `path` with nothing special in it but `~` and variables.
pub fn exact(path: &RemotePath, style: Style) -> Word {
    expanded(path, style, |text| Word::text(text))
}

/// The same, with wildcards.
pub fn glob(path: &RemotePath, style: Style) -> Word {
    expanded(path, style, Word::glob)
}

fn expanded(path: &RemotePath, style: Style, quote: fn(&str) -> Word) -> Word {
    let mut word = Word::default();
    let mut follows_home = false;
    for segment in path.segments() {
        match segment {
            Segment::Home(user) => word.push(&home(user, style)),
            Segment::Variable(name) => word.push(&variable(name, style)),
            Segment::Text(text) if follows_home => word.push(&quote(text.trim_start_matches('/'))),
            Segment::Text(text) => word.push(&quote(text)),
        }
        follows_home = matches!(segment, Segment::Home(_));
    }
    word
}

/// With its slash, since the shell expands `~` only before one that is not quoted.
fn home(user: &str, style: Style) -> Word {
    if user.is_empty() && style == Style::Script {
        return Word::code("\"$HOME\"/");
    }
    Word::code(format!("~{user}/"))
}

/// In a script an unset variable stays as written, so that `$SCRATCH/demo` fails under its own
/// name and never becomes `/demo`.
fn variable(name: &str, style: Style) -> Word {
    match style {
        Style::Script => Word::code(format!("\"${{{name}:-\\${name}}}\"")),
        Style::ByHand => Word::code(format!("\"${name}\"")),
    }
}

pub fn log_path(pieces: &[Piece], style: Style) -> Word {
    let mut word = Word::default();
    for run in pieces.chunk_by(|a, b| matches!((a, b), (Piece::Text(_), Piece::Text(_)))) {
        word.push(&match (&run[0], style) {
            (Piece::Text(_), _) => text_after(&word, &log_pattern::display(run)),
            (Piece::Folder(path), _) => folder(path, style),
            (Piece::Anything, _) => Word::code("*"),
            (Piece::User, Style::Script) => Word::code("\"${LOGNAME:-$(id -un)}\""),
            (Piece::User, Style::ByHand) => Word::code("\"$USER\""),
            (Piece::JobId(width), Style::Script) => {
                Word::code(format!("\"$(printf %0{width}d \"$job_id\")\""))
            }
            (Piece::JobId(_), Style::ByHand) => Word::code("JOB_ID"),
        });
    }
    word
}

/// `text` as the next part of a path, with no doubled slash and no empty quotes.
fn text_after(start: &Word, mut text: &str) -> Word {
    if start.to_string().ends_with('/') {
        text = text.trim_start_matches('/');
    }
    if text.is_empty() {
        Word::default()
    } else {
        Word::text(text)
    }
}
