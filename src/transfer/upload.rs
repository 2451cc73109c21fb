//! Sends files to a host as tar archives, which `remote/upload.sh` unpacks.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::remote::Runner;
use crate::remote::upload::Upload;
use crate::sink::Progress;
use crate::ssh::frame::tag;
use crate::ssh::{CallOptions, cannot_send};
use crate::store::stamps::FileState;
use crate::transfer::partial;

/// A cut connection loses the files of one batch.
const BATCH_BYTES: u64 = 256 << 20;

pub struct Outgoing {
    pub from: PathBuf,
    pub found: Metadata,
    /// An absolute path on the host. The file waits there until it is whole, so it must be on the same disk.
    pub folder: String,
    /// From that folder.
    pub rest: String,
}

impl Outgoing {
    pub fn of(from: PathBuf, folder: &str, rest: &str) -> Result<Self> {
        let found = from
            .metadata()
            .map_err(|error| cannot_read(&from, &error))?;
        Ok(Self {
            from,
            found,
            folder: folder.to_owned(),
            rest: rest.to_owned(),
        })
    }

    pub fn remote_path(&self) -> String {
        format!("{}/{}", self.folder, self.rest)
    }

    fn stage(&self) -> String {
        format!("{}/{}/{}", self.folder, partial::FOLDER, tag())
    }
}

pub fn cannot_read(path: &std::path::Path, error: &io::Error) -> Error {
    Error::new(
        ErrorKind::NoFile,
        format!("cannot read {}: {error}", path.display()),
    )
}

/// `on_arrival` hears of each batch once it is in place.
pub fn send(
    runner: &Runner,
    host: &Host,
    files: &[Outgoing],
    mut on_arrival: impl FnMut(&[Outgoing]),
) -> Result<()> {
    let progress = runner
        .sink
        .transfer_progress(host, files.iter().map(|file| file.found.len()).sum());
    let mut rest = files;
    while let Some(first) = rest.first() {
        let batch = next_batch(rest);
        let input = |to: &mut dyn Write| write_batch(batch, to, &*progress);
        let options = CallOptions::with_input(&input);
        runner.run_with(
            host,
            &Upload {
                folder: &first.folder,
            },
            options,
            |_| {},
        )?;
        on_arrival(batch);
        rest = &rest[batch.len()..];
    }
    Ok(())
}

fn next_batch(files: &[Outgoing]) -> &[Outgoing] {
    let mut bytes = 0;
    for (position, file) in files.iter().enumerate() {
        bytes += file.found.len();
        if bytes >= BATCH_BYTES {
            return &files[..=position];
        }
    }
    files
}

fn write_batch(files: &[Outgoing], to: &mut dyn Write, progress: &dyn Progress) -> Result<()> {
    let stages: Vec<_> = files.iter().map(Outgoing::stage).unique().collect();
    write!(to, "{}\0\0", stages.join("\0")).map_err(cannot_send)?;
    let mut archive = tar::Builder::new(to);
    for file in files {
        progress.say(&file.rest);
        append(&mut archive, file, progress).map_err(|error| cannot_read(&file.from, &error))?;
    }
    // tar takes an archive that is cut between two files for whole, so a last file says that it is.
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    header.set_mode(0o600);
    archive
        .append_data(
            &mut header,
            format!("{}.whole", stages[0].trim_start_matches('/')),
            io::empty(),
        )
        .map_err(cannot_send)?;
    archive.finish().map_err(cannot_send)
}

fn append(
    archive: &mut tar::Builder<&mut dyn Write>,
    file: &Outgoing,
    progress: &dyn Progress,
) -> io::Result<()> {
    let modified = FileState::of(&file.found).modified;
    // tar's own header has whole seconds, which would hide a second edit in this one.
    if modified.as_second() + 2 >= Timestamp::now().as_second() {
        let time = format!(
            "{}.{:09}",
            modified.as_second(),
            modified.subsec_nanosecond()
        );
        archive.append_pax_extensions([("mtime", time.as_bytes())])?;
    }
    let mut header = tar::Header::new_gnu();
    header.set_size(file.found.len());
    header.set_mode(file.found.mode() & 0o777);
    header.set_mtime(modified.as_second().try_into().unwrap_or(0));
    let content = Content {
        file: File::open(&file.from)?.take(file.found.len()),
        progress,
    };
    archive.append_data(
        &mut header,
        format!("{}/{}", file.stage().trim_start_matches('/'), file.rest),
        content,
    )
}

/// Exactly as many bytes as the header has promised.
struct Content<'a> {
    file: io::Take<File>,
    progress: &'a dyn Progress,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if count == 0 && self.file.limit() > 0 {
            return Err(io::Error::other("it shrank while it was sent"));
        }
        self.progress.advance(count);
        Ok(count)
    }
}
