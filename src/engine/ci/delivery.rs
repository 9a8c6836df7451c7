//! Writes the reports of a judgement, whatever comes of it.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pipeline::{Pipeline, variable};
use super::{Annotation, Ci, is_github, refuse_other_push};
use crate::base::types::{IoContext, Problem, Result, text};
use crate::base::workspace::{Workspace, write_export};
use crate::engine::junit::{self, TestCase};
use crate::engine::tool::{Call, Exit, Page, Reply};

/// GitHub shows ten of each level, and refuses a summary of over a megabyte.
const MAX_ANNOTATIONS: usize = 50;
const MAX_SUMMARY_BYTES: usize = 500_000;

#[derive(Deserialize, JsonSchema)]
pub struct CiArguments {
    /// Fetch the base from origin, as far as this clone lacks it.
    #[serde(default)]
    #[schemars(extend("x-cli" = true))]
    fetch: bool,
    /// Write the result to this file as JUnit XML.
    #[schemars(extend("x-cli" = true))]
    junit: Option<String>,
    /// Write the result to this file as Markdown.
    #[schemars(extend("x-cli" = true))]
    markdown: Option<String>,
}

/// A result in the forms that CI shows.
pub struct Report {
    pub verdict: &'static str,
    pub junit: String,
    pub markdown: String,
    pub annotations: Vec<Annotation>,
}

/// A reply whose reports have been written.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Delivered<R> {
    reply: R,
    #[serde(skip)]
    accepts_review: bool,
    #[serde(skip)]
    workflow_commands: Vec<String>,
}

/// Runs `judge`, and reports its reply or its refusal. `title` names the judgement in a refusal's report.
pub fn deliver<R>(
    call: &Call,
    arguments: &CiArguments,
    title: &str,
    judge: impl FnOnce(&mut Ci) -> Result<R>,
    report_of: impl FnOnce(&R) -> Result<Report>,
) -> Result<Delivered<R>> {
    let mut ci = Ci {
        pipeline: call.is_command_line.then(Pipeline::detect).flatten(),
        may_fetch: arguments.fetch,
        accepts_review: false,
    };
    let is_on_github = call.is_command_line && is_github();
    let is_wanted = is_on_github || arguments.junit.is_some() || arguments.markdown.is_some();
    let judged = ci.refuse_committed_state(call.workspace).and_then(|()| {
        if call.is_command_line {
            refuse_other_push(call.workspace)?;
        }
        let reply = judge(&mut ci).map_err(|problem| ci.explained(problem))?;
        let report = is_wanted.then(|| report_of(&reply)).transpose()?;
        Ok((reply, report))
    });
    let (reply, report) = judged.inspect_err(|problem| {
        // The refusal matters more than a report that cannot be written.
        let _ = Report::of_refusal(title, problem).write(arguments, is_on_github);
    })?;
    let mut workflow_commands = Vec::new();
    if let Some(report) = report {
        report.write(arguments, is_on_github)?;
        if is_on_github {
            workflow_commands = report.workflow_commands(call.workspace);
        }
    }
    Ok(Delivered {
        reply,
        accepts_review: ci.accepts_review,
        workflow_commands,
    })
}

impl Report {
    fn of_refusal(title: &str, problem: &Problem) -> Self {
        let cause = text::code_block("text", &problem.to_string());
        let case = TestCase::error(title, problem.code.as_str(), problem.to_string());
        Self {
            verdict: "error",
            junit: junit::suite(title, &[case]),
            markdown: format!("## {title}: no verdict\n\n{cause}\n"),
            annotations: Vec::new(),
        }
    }

    fn write(&self, arguments: &CiArguments, is_on_github: bool) -> Result<()> {
        if is_on_github {
            let summary = text::clip(&self.markdown, MAX_SUMMARY_BYTES);
            append_to_file_in("GITHUB_STEP_SUMMARY", &format!("\n{summary}"))?;
            append_to_file_in("GITHUB_OUTPUT", &format!("verdict={}\n", self.verdict))?;
        }
        let write_to = |path: &Option<String>, content| {
            path.iter().try_for_each(|path| write_export(path, content))
        };
        write_to(&arguments.junit, &self.junit).and(write_to(&arguments.markdown, &self.markdown))
    }

    fn workflow_commands(mut self, workspace: &Workspace) -> Vec<String> {
        let root = workspace.root();
        let top = workspace.git().top_level().unwrap_or(root);
        let project = root.strip_prefix(top).unwrap_or(Path::new(""));
        self.annotations.sort_by_key(|annotation| annotation.level);
        let shown = self.annotations.iter().take(MAX_ANNOTATIONS);
        shown
            .map(|annotation| annotation.command(&project.to_string_lossy()))
            .collect()
    }
}

/// GitHub names such files in variables. Other commands of the step may have written there.
fn append_to_file_in(name: &str, content: &str) -> Result<()> {
    let Some(path) = variable(name) else {
        return Ok(());
    };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(content.as_bytes()))
        .doing("write", Path::new(&path))
}

impl<R: Reply> Delivered<R> {
    fn passes_for_review(&self) -> bool {
        self.accepts_review && self.reply.exit() == Exit::NeedsReview
    }
}

impl<R: Reply> Reply for Delivered<R> {
    fn write(&self, page: &mut Page) {
        self.reply.write(page);
        if self.passes_for_review() {
            page.line(
                "The job passes all the same: the base has `needs_review = \"pass\"` in [ci].",
            );
        }
    }

    fn exit(&self) -> Exit {
        match self.passes_for_review() {
            true => Exit::Success,
            false => self.reply.exit(),
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        self.reply.run()
    }

    fn workflow_commands(&self) -> &[String] {
        &self.workflow_commands
    }
}
