//! Many logs' paths in one script.

use super::shell::{self, Style};
use crate::model::slurm::log_pattern::Piece;
use crate::ssh::script::{Needs, Script};

const CLOSING_BYTES: usize = 200;

/// A folder from `.ct.toml` may hold a variable.
pub(super) fn needs_of<'a>(mut pieces: impl Iterator<Item = &'a Piece>) -> Needs {
    if pieces.any(|piece| matches!(piece, Piece::Folder(_))) {
        Needs::Login
    } else {
        Needs::Bash
    }
}

/// Defines the function `name`, which runs the command that it is given on each of `paths`. A
/// folder is written once for each stretch that shares it. Returns how many fitted.
pub(super) fn define(script: &mut Script, name: &str, paths: &[Vec<Piece>]) -> usize {
    script.line(format!("{name}() {{ f="));
    let mut folder: &[Piece] = &[];
    let mut count = 0;
    for path in paths {
        let has_folder = matches!(path.get(1), Some(Piece::Text(slash)) if slash == "/");
        let (start, rest) = path.split_at(if has_folder { 2 } else { 0 });
        let mut line = String::new();
        if start != folder {
            line = format!("f={}; ", shell::log_path(start, Style::Script));
            folder = start;
        }
        line += &format!("$1 \"$f\"{}", shell::log_path(rest, Style::Script));
        if !script.has_room_for(&line, CLOSING_BYTES) {
            break;
        }
        script.line(line);
        count += 1;
    }
    script.line("}");
    count
}
