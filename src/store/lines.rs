//! Append-only files of lines, which are read as a stream and so may be of any size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::file::cannot;
use crate::model::error::Result;

/// More than the longest line that ct writes.
const TAIL_BYTES: u64 = 256 << 10;
const BUFFER_BYTES: usize = 128 << 10;

/// A missing file has no lines, and a line that is not UTF-8 is passed over.
pub fn each(path: &Path, visit: impl FnMut(&str)) -> Result<()> {
    each_from(path, 0, visit).map(drop)
}

/// Returns where the last line ends.
pub fn each_from(path: &Path, start: u64, mut visit: impl FnMut(&str)) -> Result<u64> {
    let Some(mut file) = open(path)? else {
        return Ok(start);
    };
    let mut end = file
        .seek(SeekFrom::Start(start))
        .map_err(|error| cannot("read", path, error))?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
    let mut line = Vec::new();
    loop {
        line.clear();
        match reader.read_until(b'\n', &mut line) {
            Ok(0) => return Ok(end),
            Ok(length) => {
                end += length as u64;
                visit(str::from_utf8(&line).unwrap_or(""));
            }
            Err(error) => return Err(cannot("read", path, error)),
        }
    }
}

pub fn has_line_before(path: &Path, end: u64, line: &str) -> bool {
    let mut bytes = vec![0; line.len()];
    let (Ok(file), Some(start)) = (File::open(path), end.checked_sub(line.len() as u64)) else {
        return false;
    };
    file.read_exact_at(&mut bytes, start).is_ok() && bytes == line.as_bytes()
}

/// The last lines, of which the first may be cut.
pub fn tail(path: &Path) -> Result<String> {
    match open(path)? {
        Some(file) => read_tail(file).map_err(|error| cannot("read", path, error)),
        None => Ok(String::new()),
    }
}

/// The lines are on disk when this returns.
pub fn append(path: &Path, lines: &str) -> Result<()> {
    append_whole(path, lines).map_err(|error| cannot("write", path, error))
}

fn open(path: &Path) -> Result<Option<File>> {
    match File::open(path) {
        Ok(file) => Ok(Some(file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
    }
}

fn read_tail(mut file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn append_whole(path: &Path, lines: &str) -> io::Result<()> {
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    let mut last_byte = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last_byte, end)?;
    }
    // A torn line must not spoil the one after it.
    let gap = if last_byte == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{gap}{lines}").as_bytes())?;
    super::file::sync(&file)
}
