//! Lists the Host names in an ssh config. ssh itself cannot.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;

/// OpenSSH's own limit.
const DEEPEST_INCLUDE: usize = 16;

/// The aliases in `file` and all that it includes, in order. A missing file has none.
pub fn hosts(file: &Path, home: &Path) -> Result<Vec<Host>> {
    let mut reader = Reader {
        home,
        visited: HashSet::new(),
        hosts: Vec::new(),
    };
    reader.read_file(file, 0)?;
    Ok(reader.hosts.into_iter().unique().collect())
}

struct Reader<'a> {
    home: &'a Path,
    /// Reading a file once is enough, and ends a loop of Includes.
    visited: HashSet<PathBuf>,
    hosts: Vec<Host>,
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        let identity = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        if !self.visited.insert(identity) {
            return Ok(());
        }
        if depth > DEEPEST_INCLUDE {
            let cause = format!("Include is nested more than {DEEPEST_INCLUDE} deep");
            let hint = "ssh has the same limit; include the file from nearer the top";
            return Err(broken(file, &cause).hint(hint));
        }
        let bytes = match std::fs::read(file) {
            Ok(bytes) => bytes,
            Err(error) if is_no_file(&error) => return Ok(()),
            Err(error) => return Err(broken(file, &error.to_string())),
        };
        let text = String::from_utf8_lossy(&bytes);
        for line in text.trim_start_matches('\u{feff}').lines() {
            self.read_line(line, depth)?;
        }
        Ok(())
    }

    fn read_line(&mut self, line: &str, depth: usize) -> Result<()> {
        let Some((keyword, rest)) = line.trim().split_once(is_gap) else {
            return Ok(());
        };
        for value in shlex::Shlex::new(rest.trim_start_matches(is_gap)) {
            // Patterns and negations are not valid names, and so fall away.
            if keyword.eq_ignore_ascii_case("host")
                && let Ok(host) = value.parse()
            {
                self.hosts.push(host);
            }
            if keyword.eq_ignore_ascii_case("include") {
                for file in included_files(&value, self.home) {
                    self.read_file(&file, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

fn is_gap(character: char) -> bool {
    character == '=' || character.is_whitespace()
}

fn is_no_file(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::IsADirectory
    )
}

fn broken(file: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Config, format!("{}: {cause}", file.display()))
}

fn included_files(pattern: &str, home: &Path) -> Vec<PathBuf> {
    let pattern = absolute_pattern(pattern, home).replace("**", "*");
    let Ok(matches) = glob::glob(&pattern) else {
        return Vec::new();
    };
    let wants_hidden = is_hidden(Path::new(&pattern));
    matches
        .flatten()
        .filter(|path| wants_hidden || !is_hidden(path))
        .collect()
}

/// A relative pattern starts in `~/.ssh`, wherever the including file is.
fn absolute_pattern(pattern: &str, home: &Path) -> String {
    if pattern.starts_with('/') {
        return pattern.to_owned();
    }
    let home = glob::Pattern::escape(&home.to_string_lossy());
    for spelling_of_home in ["~/", "%d/", "${HOME}/"] {
        if let Some(rest) = pattern.strip_prefix(spelling_of_home) {
            return format!("{home}/{rest}");
        }
    }
    format!("{home}/.ssh/{pattern}")
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
