//! Copies files from clusters, all hosts at once.

use super::get::FileCopy;
use crate::model::error::{Error, ErrorKind, Result};
use crate::remote::Runner;
use crate::remote::files::ReadFiles;
use crate::sink::Progress;
use crate::ssh::fan_out::fan_out;
use crate::ssh::frame::Event;
use crate::store::download::Download;

/// The files that arrived whole.
#[derive(Default)]
pub struct Copied {
    pub files: usize,
    pub bytes: u64,
    pub errors: Vec<Error>,
}

/// `copies` come host by host.
pub fn copy(runner: &Runner, copies: &[FileCopy]) -> Copied {
    let mut all = Copied::default();
    let by_host = copies.chunk_by(|a, b| a.host == b.host);
    for copied in fan_out(by_host, |copies| copy_from_host(runner, copies)) {
        all.files += copied.files;
        all.bytes = all.bytes.saturating_add(copied.bytes);
        all.errors.extend(copied.errors);
    }
    all
}

fn copy_from_host(runner: &Runner, copies: &[FileCopy]) -> Copied {
    let host = &copies[0].host;
    let total_bytes = copies
        .iter()
        .map(|copy| copy.file.size)
        .fold(0, u64::saturating_add);
    let mut receiver = Receiver {
        expected: copies.iter(),
        current: None,
        progress: runner.sink.transfer_progress(host, total_bytes),
        copied: Copied::default(),
    };
    let mut rest = copies;
    while !rest.is_empty() {
        let ReadFiles { script, count } = ReadFiles::new(rest.iter().map(|copy| &copy.file));
        receiver.expected = rest[..count].iter();
        if let Err(error) = runner.stream(host, &script, &mut |event| receiver.take(event)) {
            receiver.copied.errors.push(error);
            break;
        }
        rest = &rest[count..];
    }
    receiver.copied
}

/// Writes each section of a reply to the next file.
struct Receiver<'a> {
    expected: std::slice::Iter<'a, FileCopy>,
    current: Option<Incoming<'a>>,
    progress: Box<dyn Progress>,
    copied: Copied,
}

struct Incoming<'a> {
    copy: &'a FileCopy,
    /// After an error, the rest of the file is passed over.
    download: Result<Download>,
}

impl Receiver<'_> {
    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Open { .. } => self.begin_file(),
            Event::Data(data) => self.write(data),
            Event::Close { status: 0, .. } => self.keep_file()?,
            Event::Close { complaint, .. } => self.drop_file(&complaint),
            Event::End => {}
        }
        Ok(())
    }

    fn begin_file(&mut self) {
        if let Some(copy) = self.expected.next() {
            self.progress.say(&copy.file.name);
            self.current = Some(Incoming {
                copy,
                download: Download::start(&copy.to),
            });
        }
    }

    fn write(&mut self, data: &[u8]) {
        self.progress.advance(data.len());
        if let Some(incoming) = &mut self.current
            && let Ok(download) = &mut incoming.download
            && let Err(error) = download.write(data)
        {
            incoming.download = Err(error);
        }
    }

    /// Only a full disk stops the files that follow.
    fn keep_file(&mut self) -> Result<()> {
        let Some(Incoming { copy, download }) = self.current.take() else {
            return Ok(());
        };
        match download.and_then(|download| download.keep(copy.file.modified)) {
            Ok(()) => {
                self.copied.files += 1;
                self.copied.bytes = self.copied.bytes.saturating_add(copy.file.size);
            }
            Err(error) if error.kind == ErrorKind::Disk => return Err(error),
            Err(error) => self.copied.errors.push(error),
        }
        Ok(())
    }

    fn drop_file(&mut self, complaint: &str) {
        if let Some(Incoming { copy, .. }) = self.current.take() {
            let error = Error::new(ErrorKind::NoFile, format!("cannot read {}", copy.file.name));
            self.copied
                .errors
                .push(error.quoting(complaint).on(&copy.host));
        }
    }
}
