//! The modules that a file's text asks for.
//!
//! Patterns are used and no parser, since all of a project's files are read at each selection. An
//! import in a comment only makes more tests run.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

/// Through these, code can depend on a file that it does not import.
const BUILT_IN_ESCAPES: &[&str] = &[
    "child_process",
    "cluster",
    "fs",
    "module",
    "sqlite",
    "vm",
    "worker_threads",
];
const PACKAGE_ESCAPES: &[&str] = &[
    "cross-spawn",
    "esbuild",
    "execa",
    "fast-glob",
    "fs-extra",
    "glob",
    "globby",
    "graceful-fs",
    "shelljs",
    "tinyexec",
    "tinyglobby",
    "zx",
];
const OTHER_BUILT_INS: &[&str] = &[
    "assert",
    "async_hooks",
    "buffer",
    "console",
    "crypto",
    "dgram",
    "dns",
    "events",
    "http",
    "http2",
    "https",
    "net",
    "os",
    "path",
    "perf_hooks",
    "process",
    "querystring",
    "readline",
    "stream",
    "string_decoder",
    "timers",
    "tls",
    "tty",
    "url",
    "util",
    "v8",
    "zlib",
];

static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
          (?: \bfrom\s* | \bimport\s*
            | \b(?: import | require | resolve | mock | doMock | importActual | importMock
                  | requireActual | requireMock | proxyquire | esmock | rewire ) \s*\(\s* )
          ['"](?<specifier>[@\#~$.\w][!\#-&(-~]*)['"]"#,
    )
});
static COMPUTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
          \b(?:import|require)\s*\(\s*(?: [\w`/(] | ['"][!\#-&(-~]*['"]\s*[+.] )
        | import\.meta\.glob | require\.context | getBuiltinModule | \bnew\s+Worker\b"#,
    )
});
static QUOTED_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w@./-]+"));

#[derive(Debug, Default, PartialEq)]
pub struct Imports<'a> {
    /// Without those of Node's own modules.
    pub specifiers: Vec<&'a str>,
    /// It reads files, starts processes or computes an import.
    pub may_use_anything: bool,
}

impl<'a> Imports<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut imports = Self {
            specifiers: Vec::new(),
            may_use_anything: COMPUTED.is_match(text),
        };
        for found in SPECIFIER.captures_iter(text) {
            let specifier = found.name("specifier").map_or("", |name| name.as_str());
            // `Promise.resolve("ok")` and `from "sender"` in prose ask for no module.
            if found[0].starts_with("resolve") && !specifier.starts_with('.') {
                continue;
            }
            let package = package_of(specifier.trim_start_matches("node:"));
            if BUILT_IN_ESCAPES.contains(&package) || PACKAGE_ESCAPES.contains(&package) {
                imports.may_use_anything = true;
            } else if !specifier.starts_with("node:") && !OTHER_BUILT_INS.contains(&package) {
                imports.specifiers.extend(specifier.split('?').next());
            }
        }
        imports
    }
}

/// `@scope/name` or `name`.
pub fn package_of(specifier: &str) -> &str {
    let parts = if specifier.starts_with('@') { 2 } else { 1 };
    let end = specifier.match_indices('/').nth(parts - 1);
    end.map_or(specifier, |(end, _)| &specifier[..end])
}

/// The words of a runner's settings that could be the paths of set-up files.
pub fn possible_paths(settings: &str) -> impl Iterator<Item = &str> {
    QUOTED_WORD
        .find_iter(settings)
        .map(|word| word.as_str().trim_start_matches('/'))
        .filter(|word| word.contains(['.', '/']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_import_is_read() {
        let text = r#"import a from "./a"; import './b.css'; export * from '../c';
            const d = require("d/sub"), e = await import("./e?raw"); vi.mock("@/f");
            import path from "node:path"; Promise.resolve("ok");"#;
        let imports = Imports::of(text);
        assert_eq!(
            imports.specifiers,
            ["./a", "./b.css", "../c", "d/sub", "./e", "@/f"]
        );
        assert!(!imports.may_use_anything);
    }

    #[test]
    fn files_processes_and_computed_names_may_lead_anywhere() {
        for text in [
            "import { readFile } from 'node:fs/promises'",
            "require('child_process')",
            "import(`./locales/${name}.js`)",
            "require('./plugins/' + name)",
            "require(name)",
            "import.meta.glob('./*.js')",
        ] {
            assert!(Imports::of(text).may_use_anything, "{text}");
        }
    }
}
