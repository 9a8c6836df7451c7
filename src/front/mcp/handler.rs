//! Answers MCP requests from the catalogue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, GetSkillRequestParams, GetSkillResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListSkillsResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::watch;

use super::identity::{Signed, server_info};
use super::skills;
use crate::base::types::{Problem, Progress, Result, text};
use crate::base::workspace::Workspace;
use crate::engine::jobs::Caller;
use crate::engine::tool::{self, Answer, Effect, Tool};
use crate::front::catalogue::{Audience, Frontend};

/// With tool search on, a model starts out with this and the tools' names, and nothing else.
const INSTRUCTIONS: &str = include_str!("instructions.txt");
/// Shorter than the 60 s after which some clients give a call up.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// Unchanged progress is repeated this often, since clients abort a call that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Server {
    workspace: Workspace,
    tools: Arc<[Tool]>,
}

impl Server {
    pub fn new(workspace: Workspace, tools: Vec<Tool>) -> Self {
        Self {
            workspace,
            tools: tools.into(),
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    fn index_of(&self, name: &str) -> Result<usize, ErrorData> {
        self.tools
            .iter()
            .position(|tool| tool.name == name)
            .ok_or_else(|| {
                let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
                let message = format!(
                    "unknown-tool: `{}`. The tools are: {}.",
                    text::clip(name, 80),
                    names.join(", ")
                );
                ErrorData::invalid_params(message, None)
            })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_prompts()
                .enable_resources()
                .enable_skills()
                .build(),
        )
        .with_server_info(server_info())
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(
            ListToolsResult::with_all_items(self.tools.iter().map(describe).collect())
                .signed(&context),
        )
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(skills::prompts()).signed(&context))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(skills::prompt(&request.name)?.signed(&context).into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(skills::resources()).signed(&context))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::default().signed(&context))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(skills::resource(&request.uri)?.signed(&context).into())
    }

    async fn list_skills(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListSkillsResult, ErrorData> {
        Ok(ListSkillsResult::with_all_items(skills::manifests()).signed(&context))
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetSkillResult, ErrorData> {
        Ok(GetSkillResult::new(skills::manifest(&request.uri)?).signed(&context))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let index = self.index_of(&request.name)?;
        let (progress, watched) = watch::channel(None);
        let cancellation = context.ct.clone();
        let server = self.clone();
        let work = tokio::task::spawn_blocking(move || {
            let front = Frontend {
                workspace: &server.workspace,
                caller: &McpCaller {
                    progress,
                    has_cancelled: || cancellation.is_cancelled(),
                },
                default_wait: Some(DEFAULT_WAIT),
                audience: Audience::Agent,
                format_call,
            };
            server.tools[index].call(&front, request.arguments.unwrap_or_default())
        });
        let answer = tokio::select! {
            answer = work => answer.unwrap_or_else(|error| Err(Problem::internal(error))),
            never = send_progress(&context, watched) => match never {},
        };
        Ok(to_result(answer).signed(&context).into())
    }
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(matches!(
            tool.effect,
            Effect::Stops | Effect::Edits | Effect::RunsCode
        ))
        .open_world(tool.effect == Effect::RunsCode);
    rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema())
        .with_annotations(annotations)
}

fn to_result(answer: Result<Answer>) -> CallToolResult {
    match answer {
        Ok(answer) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(answer.text)]);
            result.structured_content = answer.json;
            result
        }
        Err(problem) => CallToolResult::error(vec![ContentBlock::text(tool::refusal(&problem))]),
    }
}

/// A tool call as a reply spells it for an agent.
fn format_call(tool: &str, arguments: Value) -> String {
    match arguments.as_object() {
        Some(given) if !given.is_empty() => format!("{tool} {arguments}"),
        _ => tool.to_owned(),
    }
}

/// Runs until it is dropped, when the call has its answer.
async fn send_progress(
    context: &RequestContext<RoleServer>,
    watched: watch::Receiver<Option<Progress>>,
) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut sent = None;
    let mut sent_at = Instant::now();
    // The protocol wants a number that only rises, and a job's count starts again at each step.
    let mut notifications = 0.0;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let latest = watched.borrow().clone();
        let is_due = latest != sent || sent_at.elapsed() >= HEARTBEAT;
        if is_due && let Some(progress) = &latest {
            notifications += 1.0;
            let notification = ProgressNotificationParam::new(token.clone(), notifications)
                .with_message(progress.to_string());
            // A client that has gone is noticed by the transport.
            let _ = context.peer.notify_progress(notification).await;
            sent = latest;
            sent_at = Instant::now();
        }
    }
}

struct McpCaller<F> {
    progress: watch::Sender<Option<Progress>>,
    has_cancelled: F,
}

impl<F: Fn() -> bool> Caller for McpCaller<F> {
    fn progress(&self, progress: &Progress) {
        self.progress.send_replace(Some(progress.clone()));
    }

    fn has_cancelled(&self) -> bool {
        (self.has_cancelled)()
    }
}

#[cfg(test)]
mod tests {
    use rmcp::ServiceExt;

    use super::*;
    use crate::engine::tool::{Call, operation};
    use crate::front::catalogue::tools;
    use crate::front::status::project::{ProjectStatus, Status};

    #[tokio::test]
    async fn a_panic_costs_one_call() {
        fn explode(_: &Call, _: ProjectStatus) -> Result<Status> {
            panic!("planted")
        }
        let mut catalogue = tools();
        catalogue.push(Tool {
            name: "explode",
            operation: operation(explode),
            ..tools().remove(0)
        });
        let folder = tempfile::tempdir().unwrap();
        let server = Server::new(Workspace::locate(Some(folder.path())).unwrap(), catalogue);
        let (server_end, client_end) = tokio::io::duplex(1 << 16);
        tokio::spawn(async { server.serve(server_end).await.unwrap().waiting().await });
        let client = ().serve(client_end).await.unwrap();

        let reply = client
            .call_tool(CallToolRequestParams::new("explode"))
            .await
            .unwrap();
        assert_eq!(reply.is_error, Some(true));
        assert!(
            reply.content[0]
                .as_text()
                .unwrap()
                .text
                .starts_with("internal-error: testloop failed: planted")
        );
        let reply = client
            .call_tool(CallToolRequestParams::new("project_status"))
            .await
            .unwrap();
        assert_eq!(reply.is_error, Some(false));
    }
}
