//! Copies files from clusters, all hosts at once.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::get::FileCopy;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::words::some_of;
use crate::remote::Runner;
use crate::remote::files::read_files;
use crate::sink::Progress;
use crate::ssh::fan_out::{fan_out, side_by_side};
use crate::ssh::frame::{Event, garbled};
use crate::ssh::{CallOptions, cannot_send};
use crate::store::stamps::Stamp;
use crate::transfer::partial::{self, Attributes, Downloads};

const BUFFER_BYTES: usize = 256 << 10;

/// The files that arrived whole.
#[derive(Default)]
pub struct Copied {
    pub stamps: Vec<Stamp>,
    pub files: usize,
    pub bytes: u64,
    pub errors: Vec<Error>,
    partial_folders: BTreeSet<PathBuf>,
}

/// `copies` come host by host.
pub fn copy(runner: &Runner, copies: &[FileCopy], destination: &Path) -> Copied {
    let mut all = Copied::default();
    all.partial_folders
        .insert(destination.join(partial::FOLDER));
    let by_host = copies.chunk_by(|a, b| a.host == b.host);
    for copied in fan_out(by_host, |copies| {
        copy_from_host(runner, copies, destination)
    }) {
        all.stamps.extend(copied.stamps);
        all.files += copied.files;
        all.bytes = all.bytes.saturating_add(copied.bytes);
        all.errors.extend(copied.errors);
        all.partial_folders.extend(copied.partial_folders);
    }
    for folder in &all.partial_folders {
        partial::clear(folder);
    }
    all
}

fn copy_from_host(runner: &Runner, copies: &[FileCopy], destination: &Path) -> Copied {
    let host = &copies[0].host;
    let total_bytes = copies
        .iter()
        .map(|copy| copy.file.size)
        .fold(0, u64::saturating_add);
    let progress = runner.sink.transfer_progress(host, total_bytes);
    let mut unpacker = Unpacker::new(copies, destination, &*progress);
    let ended = match io::pipe() {
        Ok((reader, writer)) => {
            let (unpacked, streamed) = side_by_side(
                || unpacker.unpack(reader),
                || stream(runner, copies, writer, &*progress),
            );
            unpacker.check(unpacked, streamed)
        }
        Err(error) => Err(anyhow::Error::from(error).into()),
    };
    let mut copied = unpacker.copied;
    copied
        .errors
        .extend(ended.err().map(|error| error.on(host)));
    let used_folders = unpacker.downloads.finish(&mut copied.errors);
    copied.partial_folders.extend(used_folders);
    copied
}

/// Passes the host's archive on to `archive`, and returns what tar complained of.
fn stream(
    runner: &Runner,
    copies: &[FileCopy],
    mut archive: PipeWriter,
    progress: &dyn Progress,
) -> Result<String> {
    let script = read_files(copies.iter().map(|copy| &copy.file));
    let paths = |to: &mut dyn Write| {
        for copy in copies {
            let path = copy.file.raw_path();
            to.write_all(&[path.as_os_str().as_bytes(), b"\0"].concat())
                .map_err(cannot_send)?;
        }
        Ok(())
    };
    let mut tar_words = String::new();
    runner.stream(
        &copies[0].host,
        &script,
        CallOptions::with_input(&paths),
        &mut |event| {
            match event {
                Event::Data(data) => {
                    progress.advance(data.len());
                    archive
                        .write_all(data)
                        .map_err(|_| Error::new(ErrorKind::NothingToAdd, "the copy has stopped"))?;
                }
                Event::Close { stderr, .. } => tar_words = stderr,
                Event::Open { .. } | Event::End => {}
            }
            Ok(())
        },
    )?;
    Ok(tar_words)
}

/// Saves the files that were asked for, and nothing else that an archive may hold.
struct Unpacker<'a> {
    /// By remote path. One file may be wanted under several names.
    expected: HashMap<PathBuf, Vec<&'a FileCopy>>,
    /// Where each remote path was saved, since tar sends a file's content only once.
    saved: HashMap<PathBuf, &'a Path>,
    downloads: Downloads<'a>,
    progress: &'a dyn Progress,
    copied: Copied,
}

impl<'a> Unpacker<'a> {
    fn new(copies: &'a [FileCopy], destination: &'a Path, progress: &'a dyn Progress) -> Self {
        let mut expected: HashMap<_, Vec<_>> = HashMap::new();
        for copy in copies {
            expected.entry(copy.file.raw_path()).or_default().push(copy);
        }
        Self {
            expected,
            saved: HashMap::new(),
            downloads: Downloads::to(destination),
            progress,
            copied: Copied::default(),
        }
    }

    fn unpack(&mut self, archive: PipeReader) -> Result<()> {
        let unreadable = |error: io::Error| garbled(&format!("tar's output is broken ({error})"));
        let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER_BYTES, archive));
        for entry in archive.entries().map_err(unreadable)? {
            let mut entry = entry.map_err(unreadable)?;
            let path = entry.path().map_err(unreadable)?.into_owned();
            let mode = entry.header().mode().map_err(unreadable)?;
            let same_as = entry
                .link_name()
                .map_err(unreadable)?
                .map(|name| name.into_owned());
            let Some(copy) = self.expected.get_mut(&*path).and_then(Vec::pop) else {
                continue;
            };
            let size = entry.size();
            match same_as {
                None => self.save(copy, &mut entry, size, mode)?,
                Some(earlier) => self.save_again(copy, &earlier, mode)?,
            }
        }
        // tar pads its output, and the sender is to reach its end.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(unreadable)?;
        Ok(())
    }

    /// Only a full disk stops the files that follow.
    fn save(&mut self, copy: &'a FileCopy, content: impl Read, size: u64, mode: u32) -> Result<()> {
        self.progress.say(&copy.file.name);
        let attributes = Attributes {
            mode,
            modified: copy.file.modified,
        };
        match self
            .downloads
            .save(&copy.to, content, size, attributes, copy.replaces.as_ref())
        {
            Ok(file) => {
                self.saved.insert(copy.file.raw_path(), &copy.to);
                let stamp = Stamp::of(&copy.to, &file);
                self.copied
                    .stamps
                    .extend([stamp.with_source(&copy.source()), stamp]);
                self.copied.files += 1;
                self.copied.bytes = self.copied.bytes.saturating_add(file.size);
            }
            Err(error) if error.kind == ErrorKind::Disk => return Err(error),
            Err(error) => self.copied.errors.push(error),
        }
        Ok(())
    }

    fn save_again(&mut self, copy: &'a FileCopy, earlier: &Path, mode: u32) -> Result<()> {
        self.downloads.put_new_folder_in_place();
        match self
            .saved
            .get(earlier)
            .and_then(|path| File::open(path).ok())
        {
            Some(content) => return self.save(copy, content, 0, mode),
            None => self
                .expected
                .entry(copy.file.raw_path())
                .or_default()
                .push(copy),
        }
        Ok(())
    }

    /// When one side stops, the other fails too, which is not the cause.
    fn check(&mut self, unpacked: Result<()>, streamed: Result<String>) -> Result<()> {
        let tar_words = match streamed {
            Ok(words) => words,
            Err(error) if error.kind == ErrorKind::NothingToAdd => return unpacked,
            Err(error) => {
                self.copied.errors.clear();
                return Err(error);
            }
        };
        unpacked?;
        let missing: BTreeSet<_> = self
            .expected
            .values()
            .flatten()
            .map(|copy| &copy.file.name)
            .collect();
        if !missing.is_empty() {
            return Err(Error::new(
                ErrorKind::NoFile,
                format!("cannot read {}", some_of(missing)),
            )
            .quoting(&tar_words));
        }
        if tar_words.contains("shrank") || tar_words.contains("Read error") {
            return Err(
                Error::new(ErrorKind::NoFile, "a file could not be read to its end")
                    .quoting(&tar_words)
                    .hint("get it again"),
            );
        }
        Ok(())
    }
}
