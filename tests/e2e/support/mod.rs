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

/// The files under a folder of this repository, from its root, with their text.
pub fn repository_files(folder: &str) -> Vec<(String, String)> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = ignore::Walk::new(root.join(folder)).map(Result::unwrap);
    let file = |entry: ignore::DirEntry| {
        let name = entry
            .path()
            .strip_prefix(root)
            .unwrap()
            .display()
            .to_string();
        Some((name, std::fs::read_to_string(entry.path()).ok()?))
    };
    let files: Vec<_> = entries.filter_map(file).collect();
    assert!(!files.is_empty(), "{folder} has no file");
    files
}
