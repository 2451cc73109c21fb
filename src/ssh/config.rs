//! Lists the Host names in an ssh config. ssh itself cannot.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;

/// OpenSSH's own limit.
const DEEPEST_INCLUDE: usize = 16;

/// The aliases in `file` and all that it includes, in order. A missing file has none.
pub fn hosts(file: &Path, home: &Path) -> Result<Vec<Host>, Error> {
    let mut reader = Reader {
        home,
        read: HashSet::new(),
        hosts: Vec::new(),
    };
    reader.read(file, 0)?;
    let mut listed = HashSet::new();
    reader.hosts.retain(|host| listed.insert(host.clone()));
    Ok(reader.hosts)
}

struct Reader<'a> {
    home: &'a Path,
    /// Reading a file once is enough, and ends a loop of Includes.
    read: HashSet<PathBuf>,
    hosts: Vec<Host>,
}

impl Reader<'_> {
    fn read(&mut self, file: &Path, depth: usize) -> Result<(), Error> {
        if !self
            .read
            .insert(file.canonicalize().unwrap_or_else(|_| file.to_owned()))
        {
            return Ok(());
        }
        let broken =
            |cause: String| Error::new(ErrorKind::Config, format!("{}: {cause}", file.display()));
        if depth > DEEPEST_INCLUDE {
            return Err(broken(format!(
                "Include is nested more than {DEEPEST_INCLUDE} deep"
            ))
            .hint("ssh has the same limit; include the file from nearer the top"));
        }
        let bytes = match std::fs::read(file) {
            Ok(bytes) => bytes,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::IsADirectory
                ) =>
            {
                return Ok(());
            }
            Err(error) => return Err(broken(error.to_string())),
        };
        for line in String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            let is_gap = |c: char| c == '=' || c.is_whitespace();
            let Some((keyword, rest)) = line.trim().split_once(is_gap) else {
                continue;
            };
            let values = shlex::Shlex::new(rest.trim_start_matches(is_gap));
            if keyword.eq_ignore_ascii_case("host") {
                // Patterns and negations are not valid names, and so fall away.
                self.hosts
                    .extend(values.filter_map(|name| name.parse::<Host>().ok()));
            } else if keyword.eq_ignore_ascii_case("include") {
                for included in values
                    .flat_map(|pattern| matches(&pattern, self.home))
                    .collect::<Vec<_>>()
                {
                    self.read(&included, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

/// A relative pattern starts in `~/.ssh`, wherever the including file is.
fn matches(pattern: &str, home: &Path) -> Vec<PathBuf> {
    let home = glob::Pattern::escape(&home.to_string_lossy());
    let pattern = match ["~/", "%d/", "${HOME}/"]
        .iter()
        .find_map(|start| pattern.strip_prefix(start))
    {
        Some(rest) => format!("{home}/{rest}"),
        None if pattern.starts_with('/') => pattern.to_owned(),
        None => format!("{home}/.ssh/{pattern}"),
    };
    let found = glob::glob(&pattern.replace("**", "*"))
        .into_iter()
        .flatten()
        .flatten();
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    found
        .filter(|path| !is_hidden(path) || is_hidden(Path::new(&pattern)))
        .collect()
}
