//! RSpec. An id is `FILE::Group > group > example`.
//!
//! A bundled listener names the examples, selects among them and reports events.

mod project;

use super::control::{Control, listing};
use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::process::Command;
use crate::base::types::{Result, RunnerId};

const LISTENER: &str = "testloop_rspec.rb";
const BUNDLE: &[(&str, &str)] = &[
    (LISTENER, include_str!("testloop_rspec.rb")),
    ("selection.rb", include_str!("selection.rb")),
    ("reporting.rb", include_str!("reporting.rb")),
];

pub struct Rspec;

impl Runner for Rspec {
    fn name(&self) -> &'static str {
        "rspec"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Opaque
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("ruby"),
            can_select: true,
            ids_start_with_file: true,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: true,
            granularity: Granularity::Suite,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rb"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        project::MANIFESTS
    }

    fn detect(&self, folder: &Folder) -> Detection {
        project::detect(folder)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        project::command(folder)
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let control = Control::for_listing(invocation, wanted);
        let mut unloadable = Vec::new();
        let summary = control.follow(invocation, command(invocation)?, &mut unloadable)?;
        Ok(listing(summary, unloadable))
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        if let Some(checkout) = invocation.checkout {
            for packages in project::PACKAGE_FOLDERS {
                checkout.copy_packages(&invocation.suite.folder, packages);
            }
        }
        let mut control = Control::for_run(invocation);
        control.add("fail_fast", invocation.switches.fail_fast.then_some("yes"));
        let mut outcome = control
            .follow(invocation, command(invocation)?, sink)?
            .outcome;
        outcome.wrote.paths.extend(project::lock_files(invocation));
        if invocation.selection.is_everything() {
            outcome.notes.extend(project::note_on_minitest(invocation));
        }
        Ok(outcome)
    }
}

fn command(invocation: &Invocation) -> Result<Command> {
    let listener = invocation.install(BUNDLE)?.join(LISTENER);
    let mut argv = invocation.suite.command.clone();
    argv.extend(strings(["--require", &listener.to_string_lossy()]));
    // A server that preloads the project, by DRb or Spring, may hold yesterday's code.
    argv.push("--no-drb".to_owned());
    let mut command = invocation.command(argv);
    command.set_env("DISABLE_SPRING", "1");
    Ok(command)
}
