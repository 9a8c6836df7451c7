//! Gradle. An init script of ours makes each test task run, and reports its results as they come.

mod events;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use serde_json::json;

use super::cases::Cases;
use super::selection::{Target, Wanted};
use super::sources::Sources;
use super::{CAPABILITIES, EXTENSIONS, listing};
use crate::analysis::languages::IdScheme;
use crate::base::types::{IoContext, Problem, Result, RunnerId};
use crate::engine::runners::report::lock_reports;
use crate::engine::runners::{
    Capabilities, Detection, Folder, Invocation, InvocationOutcome, Listing, Runner, Sink, Suite,
    strings,
};
pub(super) use events::EventReader;

const MANIFESTS: &[&str] = &[
    "settings.gradle",
    "settings.gradle.kts",
    "build.gradle",
    "build.gradle.kts",
];
const SETTINGS: &[&str] = MANIFESTS.split_at(2).0;
const INIT_SCRIPT: (&str, &str) = ("testloop.init.gradle", include_str!("testloop.init.gradle"));
const ALWAYS: &[&str] = &[
    "--console=plain",
    // A cached configuration has no listeners. Properties, since old versions refuse the options.
    "-Dorg.gradle.configuration-cache=false",
    "-Dorg.gradle.unsafe.configuration-cache=false",
    "-Dorg.gradle.unsafe.isolated-projects=false",
];

pub struct Gradle;

pub fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

fn has_settings(folder: &Path) -> bool {
    SETTINGS.iter().any(|name| folder.join(name).is_file())
}

impl Runner for Gradle {
    fn name(&self) -> &'static str {
        "gradle"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Jvm
    }

    fn capabilities(&self) -> Capabilities {
        CAPABILITIES
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn manifests(&self) -> &'static [&'static str] {
        MANIFESTS
    }

    fn detect(&self, folder: &Folder) -> Detection {
        let Some(manifest) = MANIFESTS.iter().find(|name| folder.has(name)) else {
            return Detection::passed_over("there is no Gradle build file");
        };
        if !has_settings(&folder.path) && folder.up_to_root().any(has_settings) {
            return Detection::passed_over("it is a project of the build above it");
        }
        super::detect_tests(self, folder, manifest)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        let mut command = super::launcher(folder, "gradlew", "gradle");
        command.push("test".to_owned());
        command
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        super::obstacle(suite, &["gradlew"])
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        Ok(listing::list(invocation, wanted))
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let sources = Sources::read(invocation);
        let wanted = Wanted::of(invocation, &sources);
        let cases = Cases::new(invocation, &sources, &wanted, sink);
        if wanted.is_nothing() {
            return Ok(cases.finish_unstarted());
        }
        // Two builds in one folder would write to the same files.
        let _lock = lock_reports(invocation, "build")?;
        let fail_fast = wanted.may_stop_early(invocation, wanted.targets.is_some());
        let events = invocation.side_file("events");
        File::create(&events).doing("create", &events)?;
        let control = invocation.side_file("control");
        let orders = json!({
            "events": events.to_string_lossy(),
            "patterns": wanted.targets.as_ref().map(patterns),
            "fail_fast": fail_fast,
            "serial": invocation.mode.is_serial(),
        });
        std::fs::write(&control, orders.to_string()).doing("write", &control)?;

        let mut command = invocation.command(argv(invocation, fail_fast)?);
        command.set_env("TESTLOOP_CONTROL", &control);
        let mut reader = EventReader::open(invocation, &events, cases)?;
        let finished = invocation.execute(&command, &mut reader)?;
        let outcome = reader.finish(finished);
        // All of it is in the store now.
        let _ = std::fs::remove_file(&events);
        outcome
    }
}

fn argv(invocation: &Invocation, fail_fast: bool) -> Result<Vec<String>> {
    let script = invocation.install(&[INIT_SCRIPT])?.join(INIT_SCRIPT.0);
    let mut argv = invocation.suite.command.clone();
    argv.extend(strings(ALWAYS));
    argv.extend(strings(["--init-script", &script.to_string_lossy()]));
    let has =
        |argv: &[String], options: &[&str]| argv.iter().any(|word| options.contains(&&**word));
    // In a daemon that was there before, the tests would outlive a deadline or a cancel.
    if !has(&argv, &["--daemon", "--no-daemon"]) {
        argv.push("--no-daemon".to_owned());
    }
    if !fail_fast && !has(&argv, &["--continue"]) {
        argv.push("--continue".to_owned());
    }
    Ok(argv)
}

fn patterns(targets: &BTreeSet<Target>) -> Vec<String> {
    let mut patterns = Vec::new();
    for Target { class, method, .. } in targets {
        patterns.extend(match method {
            // JUnit 4 matches a row's whole name.
            Some(method) => [format!("{class}.{method}"), format!("{class}.{method}[*")],
            None => [class.clone(), format!("{class}$*")],
        });
    }
    patterns
}
