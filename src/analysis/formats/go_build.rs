//! What Go's compiler printed during `go test -json`, by package.
//!
//! Since Go 1.24 it comes in events, and a failed package names the build that failed it. Before
//! that it is plain text among the events, under headings such as `# cart [cart.test]`, and the
//! package's own failure may be a plain line too.

use std::collections::HashMap;

use super::OUTPUT_BYTES;
use crate::base::types::BothEnds;

pub struct BuildOutput {
    by_import_path: HashMap<String, BothEnds>,
    /// The package that the latest heading named.
    current: Option<String>,
    all_plain: BothEnds,
}

/// The package of a line such as `FAIL cart [build failed]`.
pub fn unbuilt_package(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("FAIL\t")?.trim_end();
    rest.strip_suffix(" [build failed]")
        .or(rest.strip_suffix(" [setup failed]"))
}

impl BuildOutput {
    pub fn new() -> Self {
        Self {
            by_import_path: HashMap::new(),
            current: None,
            all_plain: BothEnds::new(OUTPUT_BYTES),
        }
    }

    pub fn add(&mut self, import_path: String, output: &str) {
        self.by_import_path
            .entry(import_path)
            .or_insert_with(|| BothEnds::new(OUTPUT_BYTES))
            .push(output.as_bytes());
    }

    pub fn add_plain(&mut self, line: &str) {
        if let Some(heading) = line.strip_prefix("# ") {
            let package = heading.split(' ').next().unwrap_or_default();
            self.current = Some(package.trim_end_matches("_test").to_owned());
        }
        let line = format!("{line}\n");
        self.all_plain.push(line.as_bytes());
        if let Some(package) = self.current.clone() {
            self.add(package, &line);
        }
    }

    /// Why a package did not build. Plain text does not say which dependency failed it, so a
    /// package with no errors of its own gets them all.
    pub fn of(&self, import_path: &str) -> String {
        let own = self.by_import_path.get(import_path);
        own.unwrap_or(&self.all_plain).clone().into_text()
    }
}
