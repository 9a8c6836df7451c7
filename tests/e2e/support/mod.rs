mod client;
mod http;
mod project;
mod tools;
mod waiting;

pub use client::{Client, Reply};
pub use http::Mock;
pub use project::Project;
pub use tools::Tool;
pub use waiting::{output_of, wait_for_output, wait_until};

/// Whether a process exists, by its id as a script wrote it.
pub fn is_alive(pid: &str) -> bool {
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(pid.trim().parse().unwrap()),
        None,
    )
    .is_ok()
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
