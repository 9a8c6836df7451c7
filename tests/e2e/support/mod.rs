mod client;
mod http;
mod project;

use std::time::{Duration, Instant};

pub use client::{Client, Reply};
pub use http::Mock;
pub use project::Project;

/// Waits for something that is bound to happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let give_up_at = Instant::now() + Duration::from_secs(60);
    while !has_happened() {
        assert!(Instant::now() < give_up_at, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
