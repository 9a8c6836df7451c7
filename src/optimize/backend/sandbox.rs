//! A trial's view of the machine under bubblewrap: a root folder of its own, with the host's
//! programs and files showing through, read-only, wherever the trial has nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::process;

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
    process::quiet_output(&probe, Path::new("/"))?;
    Some(program)
}

impl Sandbox {
    pub fn find(wanted: impl IntoIterator<Item = PathBuf>, hidden: Vec<PathBuf>) -> Option<Self> {
        let (program, wanted) = (working_bubblewrap()?, wanted.into_iter().collect());
        Some(Self {
            program,
            wanted,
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
        let mut add = |words: &[&dyn AsRef<Path>]| {
            command.extend(
                words
                    .iter()
                    .map(|word| word.as_ref().to_string_lossy().into_owned()),
            )
        };
        NAMESPACES
            .iter()
            .chain(network.then_some(&"--share-net"))
            .for_each(|option| add(&[option]));
        add(&[
            &"--bind", &root, &"/", &"--proc", &"/proc", &"--dev", &"/dev",
        ]);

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
        for path in &shown {
            match std::fs::read_link(path) {
                Ok(target) => link_in(root, path, &target),
                Err(_) => add(&[&"--ro-bind-try", path, path]),
            }
        }
        let visible = self
            .hidden
            .iter()
            .filter(|path| path.is_dir() && shown.iter().any(|shown| path.starts_with(shown)));
        visible.for_each(|path| add(&[&"--tmpfs", path]));
        mounts
            .iter()
            .for_each(|(folder, path)| add(&[&"--bind", folder, path]));
        add(&[&"--chdir", &workdir, &"--"]);
        command.extend_from_slice(argv);
        command
    }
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

/// Each mount adds to the time of every start, and no program needs these.
fn needless() -> Vec<PathBuf> {
    let is_empty = |path: &PathBuf| {
        !path.is_symlink() && std::fs::read_dir(path).map_or(true, |mut it| it.next().is_none())
    };
    let top = std::fs::read_dir("/").into_iter().flatten().flatten();
    top.map(|entry| entry.path()).filter(is_empty).collect()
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
        let _ = crate::platform::symlink(target, link);
    }
}
