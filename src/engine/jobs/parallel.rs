//! Spreads a job's work over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::base::types::Result;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Works through `items` on up to `threads` threads, each with a state of its own. `take` gets the
/// results on this thread, as many at a time as are ready. `None` from `work`, or an error from
/// `take`, ends the work early.
pub fn in_parallel<I: Sync, S: Default, R: Send>(
    items: &[I],
    threads: usize,
    work: impl Fn(&mut S, &I) -> Option<R> + Sync,
    mut take: impl FnMut(Vec<R>) -> Result<()>,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (sender, finished) = mpsc::channel();
        for _ in 0..items.len().min(threads) {
            let sender = sender.clone();
            let next = &next;
            let work = &work;
            scope.spawn(move || {
                let mut state = S::default();
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if work(&mut state, item).is_none_or(|result| sender.send(result).is_err()) {
                        break;
                    }
                }
            });
        }
        drop(sender);
        finished
            .iter()
            .try_for_each(|first| take([first].into_iter().chain(finished.try_iter()).collect()))
    })
}
