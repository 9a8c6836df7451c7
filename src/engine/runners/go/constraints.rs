//! The test files that build constraints leave out.
//!
//! Whether a constraint holds depends on the platform, on Go's version, and on tags from the command,
//! from `GOFLAGS` and from go's own settings. So `go list` is asked, and only about files that have one.

use std::collections::{BTreeSet, HashSet};

use super::command::list_argv;
use super::sources::TestFile;
use crate::base::types::{BothEnds, Result};
use crate::engine::runners::Invocation;

const MAX_LISTING_BYTES: usize = 8 << 20;
/// Prints each file that is left out, by its absolute path.
const LISTING_FORMAT: &str = "{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}\n{{end}}";
/// What a file's name can end in, to be built only there.
const PLATFORMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd \
    openbsd plan9 solaris wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle \
    ppc64 ppc64le riscv64 s390x sparc64 wasm";
/// Tags that go sets itself, and the customary one for a file that is never built.
const OTHER_KNOWN_TAGS: &str = "asan cgo gc gccgo ignore msan race unix";

/// The paths of those of `files` that the suite's command does not build.
pub fn excluded<'a>(invocation: &Invocation, files: &[&'a TestFile]) -> Result<HashSet<&'a str>> {
    let constrained: Vec<_> = files.iter().filter(|file| reason(file).is_some()).collect();
    let folders: BTreeSet<_> = constrained
        .iter()
        .map(|file| format!("./{}", file.path.folder()))
        .collect();
    let Some(mut argv) = list_argv(invocation).filter(|_| !folders.is_empty()) else {
        return Ok(HashSet::new());
    };
    argv.push(format!("-f={LISTING_FORMAT}"));
    argv.extend(folders);
    let mut output = BothEnds::new(MAX_LISTING_BYTES);
    invocation.execute(&invocation.command(argv), &mut output)?;
    let output = output.into_text();
    let listed: HashSet<_> = output
        .lines()
        .filter_map(|path| std::fs::canonicalize(path).ok())
        .collect();
    let is_listed = |path: &&str| {
        std::fs::canonicalize(invocation.suite.folder.join(path))
            .is_ok_and(|path| listed.contains(&path))
    };
    let paths = constrained.iter().map(|file| file.path.as_str());
    Ok(paths.filter(is_listed).collect())
}

/// Why a file may be left out, as in "it is behind the build tag `integration`".
pub fn reason(file: &TestFile) -> Option<String> {
    let stem = file.path.name().strip_suffix("_test.go")?;
    let ending = stem.rsplit_once('_').map(|(_, ending)| ending);
    let platform = ending.filter(|ending| is_among(PLATFORMS, ending));
    match (&file.constraint, platform) {
        (Some(constraint), None) => Some(format!("it is behind the build tag `{constraint}`")),
        (Some(constraint), Some(platform)) => Some(format!(
            "it is built only for {platform}, and behind the build tag `{constraint}`"
        )),
        (None, platform) => Some(format!("it is built only for {}", platform?)),
    }
}

/// Whether a file's constraint names a tag of the project's own, which `-tags` would set.
pub fn has_own_tag(file: &TestFile) -> bool {
    let constraint = file.constraint.as_deref().unwrap_or_default();
    let mut tags = constraint.split([' ', '(', ')', '&', '|', ',']);
    tags.any(|tag| {
        let is_gos_own = is_among(PLATFORMS, tag)
            || is_among(OTHER_KNOWN_TAGS, tag)
            || tag.starts_with("go1.")
            || tag.starts_with("goexperiment.");
        !tag.is_empty() && !tag.starts_with('!') && !is_gos_own
    })
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
