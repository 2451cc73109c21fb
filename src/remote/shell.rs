//! The model's paths as words of shell.

use crate::model::remote_path::{RemotePath, Segment};
use crate::model::slurm::log_pattern::{self, Piece};
use crate::ssh::script::Word;

/// `path` with its text quoted by `quote`. An unset variable stays as written, so that
/// `$SCRATCH/demo` fails under its own name and never becomes `/demo`.
pub fn expanded(path: &RemotePath, quote: fn(&str) -> Word) -> Word {
    let mut after_user = false;
    let word = |segment| match segment {
        Segment::Home("") => Word::code("\"$HOME\""),
        Segment::Home(user) => {
            after_user = true;
            Word::code(format!("~{user}/"))
        }
        Segment::Variable(name) => Word::code(format!("\"${{{name}:-\\${name}}}\"")),
        Segment::Text(text) if std::mem::take(&mut after_user) => {
            quote(text.trim_start_matches('/'))
        }
        Segment::Text(text) => quote(text),
    };
    path.segments().into_iter().map(word).collect()
}

/// A folder. A relative one starts at home, wherever the login files leave the shell.
pub fn folder(path: &RemotePath) -> Word {
    let start = Word::code(if path.is_relative() { "\"$HOME\"/" } else { "" });
    [start, expanded(path, |text| Word::text(text))]
        .into_iter()
        .collect()
}

pub fn log_path(pieces: &[Piece]) -> Word {
    let mut words = Vec::new();
    for run in pieces.chunk_by(|a, b| matches!((a, b), (Piece::Text(_), Piece::Text(_)))) {
        words.push(match &run[0] {
            Piece::Text(_) => Word::text(log_pattern::display(run)),
            Piece::Folder(path) => folder(path),
            Piece::Anything => Word::code("*"),
            Piece::User => Word::code("\"${LOGNAME:-$(id -un)}\""),
            Piece::JobId(width) => Word::code(format!("\"$(printf %0{width}d \"$job_id\")\"")),
        });
    }
    words.into_iter().collect()
}
