//! `testloop demo`: copies each bundled example to a temporary folder, starts the real server on
//! it, and calls its tools as an agent would. It fails when a reply is not what it should be.

mod cycle_act;
mod optimize_act;
mod scenario_act;
mod session_act;
mod tests_act;

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tempfile::TempDir;

use super::print;
use crate::model::{IoContext, Problem, Result};
use crate::workspace::replace_file;
use crate::{mcp, process};

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");
/// Cargo would take a folder with a real manifest for another package, and leave it out of ours.
const TEMPLATE_SUFFIX: &str = ".template";

pub fn run() -> Result<()> {
    mcp::runtime()?.block_on(async {
        let shop = Stage::set("shop").await?;
        tests_act::play(&shop).await?;
        cycle_act::play(&shop).await?;
        optimize_act::play().await?;
        session_act::play().await?;
        scenario_act::play().await
    })?;
    print("\nThe demo passed.");
    Ok(())
}

/// A copy of an example, and a client connected to a server on it.
struct Stage {
    client: RunningService<RoleClient, ()>,
    _server: tokio::process::Child,
    folder: TempDir,
}

impl Stage {
    async fn set(example: &str) -> Result<Self> {
        let folder = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let files = EXAMPLES
            .get_dir(example)
            .ok_or_else(|| Problem::internal(format!("no example {example}")))?;
        copy(files, example, folder.path())?;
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
        print(&reply);
        match expected.iter().find(|text| !reply.contains(**text)) {
            None => Ok(reply),
            Some(text) => Err(Problem::new(
                "demo-failed",
                format!("the reply above should have said `{text}`"),
                "Check that cargo and sh work here. If they do, report this as a bug in testloop.",
            )),
        }
    }

    fn edit(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let path = self.path(file);
        let content = std::fs::read_to_string(&path).doing("read", &path)?;
        replace_file(&path, content.replacen(from, to, 1).as_bytes())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }
}

fn copy(files: &Dir, example: &str, destination: &Path) -> Result<()> {
    for file in files.files() {
        let name = file
            .path()
            .strip_prefix(example)
            .unwrap_or(file.path())
            .to_string_lossy();
        replace_file(
            &destination.join(name.trim_end_matches(TEMPLATE_SUFFIX)),
            file.contents(),
        )?;
    }
    files
        .dirs()
        .try_for_each(|folder| copy(folder, example, destination))
}
