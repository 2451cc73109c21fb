//! The same work on several hosts at once.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// How long those that are done wait for the rest before they are shown.
const WAVE: Duration = Duration::from_millis(1000);

/// The results of `work`, in the order of `items`.
pub fn fan_out<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let workers: Vec<_> = items
            .into_iter()
            .map(|item| scope.spawn(move || work(item)))
            .collect();
        let join = |worker: thread::ScopedJoinHandle<T>| {
            worker
                .join()
                .unwrap_or_else(|p| std::panic::resume_unwind(p))
        };
        workers.into_iter().map(join).collect()
    })
}

/// Like [`fan_out`], but hands results on in waves, so that a slow host delays only its own.
pub fn in_waves<I: Send, T: Send, E>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
    mut show: impl FnMut(Vec<T>) -> Result<(), E>,
) -> Result<(), E> {
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for (position, item) in items.into_iter().enumerate() {
            let (sender, work) = (sender.clone(), &work);
            scope.spawn(move || drop(sender.send((position, work(item)))));
        }
        drop(sender);
        while let Ok(first) = results.recv() {
            let (mut wave, started) = (vec![first], Instant::now());
            wave.extend(std::iter::from_fn(|| {
                results
                    .recv_timeout(WAVE.saturating_sub(started.elapsed()))
                    .ok()
            }));
            wave.sort_by_key(|(position, _)| *position);
            show(wave.into_iter().map(|(_, result)| result).collect())?;
        }
        Ok(())
    })
}
