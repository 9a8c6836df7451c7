//! `testloop demo`: copies each bundled example to a temporary folder, starts the real server on
//! it, and calls its tools as an agent would. It fails when a reply is not what it should be.

mod change_demo;
mod examples;
mod optimize_demo;
mod scenario_demo;
mod session_demo;
mod tests_demo;

use std::path::{Path, PathBuf};

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tempfile::TempDir;

use super::print;
use crate::base::process;
use crate::base::types::{IoContext, Problem, ProblemCode, Result};
use crate::base::workspace::{read_text, replace_file};
use crate::front::mcp;

/// Leaves an example in the working directory, to be tried by hand.
pub fn copy(example: &str) -> Result<()> {
    examples::copy(example, Path::new(example))?;
    print(format!(
        "Wrote {example}/, a git repository with one commit."
    ));
    Ok(())
}

pub fn run() -> Result<()> {
    mcp::runtime()?.block_on(async {
        let shop = Example::start("shop").await?;
        tests_demo::run(&shop).await?;
        change_demo::run(&shop).await?;
        optimize_demo::run().await?;
        session_demo::run().await?;
        scenario_demo::run().await
    })?;
    print("\nThe demo passed. `testloop demo --copy shop` gives you the first project to try.");
    Ok(())
}

/// A copy of an example, and a client connected to a server on it.
struct Example {
    client: RunningService<RoleClient, ()>,
    _server: tokio::process::Child,
    folder: TempDir,
}

impl Example {
    async fn start(example: &str) -> Result<Self> {
        let folder = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        examples::copy(example, folder.path())?;
        let mut server = process::spawn_self(&["serve", "--root", "."], folder.path())
            .map_err(Problem::internal)?;
        let pipes = server
            .stdout
            .take()
            .zip(server.stdin.take())
            .ok_or_else(|| Problem::internal("the server has no pipes"))?;
        Ok(Self {
            client: ().serve(pipes).await.map_err(Problem::internal)?,
            _server: server,
            folder,
        })
    }

    fn narrate(&self, text: &str) {
        print(format!("\n# {text}"));
    }

    /// Calls a tool, shows the exchange, and checks that the reply holds each of `expected`.
    async fn call(
        &self,
        tool: &'static str,
        arguments: Value,
        expected: &[&str],
    ) -> Result<String> {
        print(format!("\n> {tool} {arguments}"));
        let request = CallToolRequestParams::new(tool)
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = self
            .client
            .call_tool(request)
            .await
            .map_err(Problem::internal)?;
        let reply: String = result
            .content
            .iter()
            .filter_map(|block| Some(block.as_text()?.text.as_str()))
            .collect();
        shown_and_checked(reply, expected)
    }

    /// The same for a command that has no tool.
    async fn command(&self, arguments: &[&str], expected: &[&str]) -> Result<String> {
        let line = shlex::try_join(arguments.iter().copied()).map_err(Problem::internal)?;
        print(format!("\n$ testloop {line}"));
        let child =
            process::spawn_self(arguments, self.folder.path()).map_err(Problem::internal)?;
        let output = child.wait_with_output().await.map_err(Problem::internal)?;
        shown_and_checked(
            String::from_utf8_lossy(&output.stdout)
                .trim_end()
                .to_owned(),
            expected,
        )
    }

    fn edit(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let path = self.path(file);
        let content = read_text(&path, file)?;
        replace_file(&path, content.replacen(from, to, 1).as_bytes())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }
}

fn shown_and_checked(reply: String, expected: &[&str]) -> Result<String> {
    print(&reply);
    match expected.iter().find(|text| !reply.contains(**text)) {
        None => Ok(reply),
        Some(text) => Err(Problem::new(
            ProblemCode::DemoFailed,
            format!("the reply above should have said `{text}`"),
            "Check that python3, git and sh work here. If they do, report this as a bug in testloop.",
        )),
    }
}
