//! The tools that only some tests need.
//!
//! A plain `cargo test` may count on Rust, git, sh and python3. A test that needs more declares it
//! with `Project::with_tool`, and is marked `#[ignore = "needs ..."]`. Two checks keep this true on
//! a machine that has every tool: the PATH of a project that declares none starts with stand-ins
//! that fail, and declaring one fails in a run that did not ask for the ignored tests.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const INSTALLED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");
const STAND_INS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/e2e/support/undeclared-tools"
);
/// The real interpreter's. A version manager's shim takes several times as long to start.
static PYTHON_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = "import os, sys; print(end=os.path.dirname(sys.executable))";
    let output = super::output_of(Command::new("python3").args(["-c", script]));
    String::from_utf8(output.stdout).unwrap().into()
});

/// What `scripts/install-tools` provides.
#[derive(Clone, Copy, Debug)]
pub enum Tool {
    Bubblewrap,
    /// From `scripts/test --all`, since it takes minutes to build.
    CargoMutants,
    /// With make and a C compiler.
    Cmake,
    Go,
    /// From `scripts/try-jvm`, as is Maven.
    Gradle,
    Harbor,
    Maven,
    Nextest,
    /// The system's, if it has one.
    Node,
    Phpunit,
    /// The pinned version, for options that older ones lack.
    PinnedNode,
    /// With xdist, coverage, Django, uv and poetry.
    Pytest,
    /// With Bundler.
    Rspec,
    Strace,
}

impl Tool {
    fn program(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bwrap",
            Self::CargoMutants => "cargo-mutants",
            Self::Cmake => "cmake",
            Self::Go => "go",
            Self::Gradle => "gradle",
            Self::Harbor => "harbor",
            Self::Maven => "mvn",
            Self::Nextest => "cargo-nextest",
            Self::Node | Self::PinnedNode => "node",
            Self::Phpunit => "phpunit",
            Self::Pytest => "pytest",
            Self::Rspec => "rspec",
            Self::Strace => "strace",
        }
    }

    /// The installed folder that must come before the system's on the PATH.
    fn leading_folder(self) -> Option<&'static str> {
        match self {
            Self::CargoMutants => Some("cargo-mutants/bin"),
            Self::Gradle => Some("gradle/bin"),
            Self::Harbor => Some("harbor/bin"),
            Self::PinnedNode => Some("programs/bin"),
            Self::Pytest => Some("python/bin"),
            Self::Cmake | Self::Maven | Self::Phpunit | Self::Rspec => None,
            Self::Bubblewrap | Self::Go | Self::Nextest | Self::Node | Self::Strace => None,
        }
    }

    #[track_caller]
    pub(super) fn require(self) {
        let runs_ignored_tests = std::env::args()
            .any(|argument| argument == "--ignored" || argument == "--include-ignored");
        assert!(
            runs_ignored_tests,
            "this test needs {self:?}, so mark it #[ignore = \"needs ...\"]"
        );
        assert!(
            which::which_in(self.program(), Some(search_path(&[self])), "/").is_ok(),
            "{} is missing: run scripts/install-tools",
            self.program()
        );
    }
}

#[track_caller]
pub(super) fn installed(path: &str) -> PathBuf {
    let path = Path::new(INSTALLED).join(path);
    assert!(
        path.exists(),
        "{} is missing: run scripts/install-tools",
        path.display()
    );
    path
}

/// The PATH of a project that has declared these tools.
pub(super) fn search_path(tools: &[Tool]) -> OsString {
    let leading = tools.iter().filter_map(|tool| tool.leading_folder());
    let mut folders: Vec<_> = leading.map(installed).collect();
    folders.push(PYTHON_FOLDER.clone());
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    if tools.is_empty() {
        folders.insert(0, STAND_INS.into());
    } else {
        folders.push(Path::new(INSTALLED).join("programs/bin"));
    }
    std::env::join_paths(folders).unwrap()
}
