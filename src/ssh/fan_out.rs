//! The same work on several hosts at once.

use std::sync::mpsc::{self, Receiver};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crate::model::error::Result;

/// How long those that are done wait for the rest before they are shown.
const WAVE: Duration = Duration::from_millis(1000);

/// The results of `work`, in the order of `items`.
pub fn fan_out<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for item in items {
            workers.push(scope.spawn(move || work(item)));
        }
        workers.into_iter().map(join).collect()
    })
}

/// Does two things at once. `here` stays on this thread, so it may use the repository.
pub fn side_by_side<A, B: Send>(
    here: impl FnOnce() -> A,
    beside: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let worker = scope.spawn(beside);
        let own_result = here();
        (own_result, join(worker))
    })
}

fn join<T>(worker: ScopedJoinHandle<T>) -> T {
    worker
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Numbered<T> {
    position: usize,
    result: T,
}

/// Like [`fan_out`], but hands results on in waves, so that a slow host delays only its own.
pub fn in_waves<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
    mut show: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let work = &work;
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for (position, item) in items.into_iter().enumerate() {
            let sender = sender.clone();
            scope.spawn(move || {
                let result = work(item);
                let _ = sender.send(Numbered { position, result });
            });
        }
        drop(sender);
        while let Some(wave) = next_wave(&results) {
            show(wave)?;
        }
        Ok(())
    })
}

fn next_wave<T>(results: &Receiver<Numbered<T>>) -> Option<Vec<T>> {
    let mut wave = vec![results.recv().ok()?];
    let started = Instant::now();
    while let Ok(next) = results.recv_timeout(WAVE.saturating_sub(started.elapsed())) {
        wave.push(next);
    }
    wave.sort_by_key(|numbered| numbered.position);
    Some(wave.into_iter().map(|numbered| numbered.result).collect())
}
