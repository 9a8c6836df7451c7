//! A trial's view of the machine under bubblewrap.
//!
//! The trial's own folder is mounted as `/`, and is all that it can write. The host's programs and
//! files show through, read-only, wherever the trial has no path of its own. Files and folders that
//! hold answers, such as the pack, are then covered with empty ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::{process, sys};

/// Names the bubblewrap program. A name that finds nothing turns isolation off.
const PROGRAM_VARIABLE: &str = "TESTLOOP_BWRAP";
const NAMESPACES: &[&str] = &["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
/// Paths where the host never shows through.
const TRIALS_OWN: &[&str] = &[
    "/app",
    "/dev",
    "/logs",
    "/proc",
    "/runtime",
    "/solution",
    "/sys",
    "/tests",
    "/tmp",
];

#[derive(Clone)]
pub struct Sandbox {
    program: String,
    /// Host folders to show although they lie under a path of the trial's own, such as /tmp.
    wanted: BTreeSet<PathBuf>,
    hidden: Vec<PathBuf>,
    needless: Vec<PathBuf>,
}

/// Its path. `None` where it is missing, or the system does not let it work.
pub fn working_bubblewrap() -> Option<String> {
    let program =
        which::which(std::env::var_os(PROGRAM_VARIABLE).unwrap_or("bwrap".into())).ok()?;
    let program = program.to_str()?.to_owned();
    let probe = [
        &[&program[..]],
        NAMESPACES,
        &["--ro-bind", "/", "/", "--proc", "/proc", "true"],
    ]
    .concat();
    process::Query::new(probe[0], &probe[1..], Path::new("/"))
        .output()
        .ok()?;
    Some(program)
}

impl Sandbox {
    pub fn find(wanted: impl IntoIterator<Item = PathBuf>, hidden: Vec<PathBuf>) -> Option<Self> {
        let Some(program) = working_bubblewrap() else {
            tracing::debug!("bubblewrap is missing or not permitted, so trials are not isolated");
            return None;
        };
        Some(Self {
            program,
            wanted: wanted.into_iter().collect(),
            hidden,
            needless: needless(),
        })
    }

    /// The command that runs `argv` in `root`. `own` are further paths that are the trial's, and
    /// `mounts` are folders to show, writable, at a path.
    pub fn wrap(
        &self,
        root: &Path,
        own: &[PathBuf],
        mounts: &[(&Path, &str)],
        workdir: &Path,
        network: bool,
        argv: &[String],
    ) -> Vec<String> {
        let mut command = vec![self.program.clone()];
        push(&mut command, NAMESPACES);
        if network {
            push(&mut command, &["--share-net"]);
        }
        push(&mut command, &["--bind", &root.to_string_lossy(), "/"]);
        push(&mut command, &["--proc", "/proc", "--dev", "/dev"]);
        let shown = self.host_paths_to_show(own);
        for path in &shown {
            match std::fs::read_link(path) {
                Ok(target) => link_in(root, path, &target),
                Err(_) => {
                    let path = path.to_string_lossy();
                    push(&mut command, &["--ro-bind-try", &path, &path]);
                }
            }
        }
        for path in &self.hidden {
            let name = path.to_string_lossy();
            if !shown.iter().any(|shown| path.starts_with(shown)) {
                continue;
            }
            if path.is_dir() {
                push(&mut command, &["--tmpfs", &name]);
            } else if path.is_file() {
                push(&mut command, &["--ro-bind", "/dev/null", &name]);
            }
        }
        for (folder, path) in mounts {
            push(&mut command, &["--bind", &folder.to_string_lossy(), path]);
        }
        push(&mut command, &["--chdir", &workdir.to_string_lossy(), "--"]);
        command.extend_from_slice(argv);
        command
    }

    fn host_paths_to_show(&self, own: &[PathBuf]) -> Vec<PathBuf> {
        let own: Vec<_> = TRIALS_OWN
            .iter()
            .map(PathBuf::from)
            .chain(own.iter().cloned())
            .collect();
        let mut shown = Vec::new();
        show_host(Path::new("/"), &own, &mut shown);
        shown.retain(|path| !self.needless.contains(path));
        for wanted in &self.wanted {
            let is_covered = own
                .iter()
                .any(|own| wanted.starts_with(own) && wanted != own);
            if is_covered && wanted.exists() && !shown.iter().any(|shown| wanted.starts_with(shown))
            {
                shown.push(wanted.clone());
            }
        }
        shown
    }
}

fn push(command: &mut Vec<String>, words: &[&str]) {
    command.extend(words.iter().map(|word| (*word).to_owned()));
}

/// Collects the largest parts of `folder` that hold none of the trial's own paths.
fn show_host(folder: &Path, own: &[PathBuf], shown: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if own.contains(&path) {
            continue;
        }
        if own.iter().any(|own| own.starts_with(&path)) {
            show_host(&path, own, shown);
        } else {
            shown.push(path);
        }
    }
}

/// The host's empty top folders. Each mount adds to the time of every start, and no program needs
/// these.
fn needless() -> Vec<PathBuf> {
    let top = std::fs::read_dir("/").into_iter().flatten().flatten();
    top.map(|entry| entry.path())
        .filter(|path| !path.is_symlink() && !has_entries(path))
        .collect()
}

fn has_entries(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Repeats a link of the host, such as /bin. It is there already when the root is used again.
fn link_in(root: &Path, path: &Path, target: &Path) {
    let link = root.join(path.strip_prefix("/").unwrap_or(path));
    // A folder on the way may have been turned into a link by the trial, and must not be followed.
    if link
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != root)
        .all(|folder| !folder.is_symlink())
    {
        let _ = std::fs::create_dir_all(link.parent().unwrap_or(root));
        let _ = sys::symlink(target, link);
    }
}
