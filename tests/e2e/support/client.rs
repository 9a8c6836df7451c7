use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rmcp::model::{CallToolRequest, CallToolRequestParams, Tool};
use rmcp::service::{PeerRequestOptions, RunningService};
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::waiting::{COMMAND_TIMEOUT, EVENT_TIMEOUT};

/// rmcp's client, connected to a server on stdio.
pub struct Client {
    service: RunningService<RoleClient, ()>,
    server: tokio::process::Child,
    runtime: Runtime,
    tools: OnceLock<Vec<Tool>>,
}

#[derive(Debug)]
pub struct Reply {
    pub text: String,
    pub fields: Value,
    pub is_error: bool,
}

impl Client {
    pub fn connect(server: Command) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let (service, server) = block_on(&runtime, EVENT_TIMEOUT, async {
            let mut command = tokio::process::Command::from(server);
            let mut server = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
                .unwrap();
            let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
            (().serve(pipes).await.unwrap(), server)
        });
        Self {
            service,
            server,
            runtime,
            tools: OnceLock::new(),
        }
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.cached_tools().to_vec()
    }

    fn cached_tools(&self) -> &[Tool] {
        self.tools.get_or_init(|| {
            block_on(&self.runtime, EVENT_TIMEOUT, self.service.list_all_tools()).unwrap()
        })
    }

    /// Calls a tool, asking for JSON and waiting long unless the arguments say otherwise.
    #[track_caller]
    pub fn try_call(&self, tool: &'static str, arguments: Value) -> Reply {
        let call = self.service.call_tool(self.request(tool, arguments));
        let result = block_on(&self.runtime, COMMAND_TIMEOUT, call).unwrap();
        let text = result.content[0].as_text().unwrap().text.clone();
        assert!(text.len() <= 8192, "the reply has {} bytes", text.len());
        Reply {
            text,
            fields: result.structured_content.unwrap_or_default(),
            is_error: result.is_error == Some(true),
        }
    }

    #[track_caller]
    pub fn call(&self, tool: &'static str, arguments: Value) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(!reply.is_error, "{tool} was refused: {}", reply.text);
        reply
    }

    #[track_caller]
    pub fn refused(&self, tool: &'static str, arguments: Value, code: &str) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(
            reply.is_error && reply.text.starts_with(&format!("{code}: ")),
            "expected {code}, got: {}",
            reply.text
        );
        reply
    }

    #[track_caller]
    pub fn run_tests(&self) -> Reply {
        self.call("run_tests", json!({}))
    }

    /// Starts a test run, and returns the arguments that name it.
    pub fn start_tests(&self) -> Value {
        json!({"run_id": self.call("run_tests", json!({"wait_seconds": 0}))["run_id"]})
    }

    /// Makes a call, and cancels it as MCP does once `meanwhile` returns.
    pub fn call_and_cancel(&self, tool: &'static str, arguments: Value, meanwhile: impl FnOnce()) {
        let request = CallToolRequest::new(self.request(tool, arguments)).into();
        let sent = self
            .service
            .send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = block_on(&self.runtime, EVENT_TIMEOUT, sent).unwrap();
        meanwhile();
        block_on(&self.runtime, EVENT_TIMEOUT, handle.cancel(None)).unwrap();
    }

    fn request(&self, tool: &'static str, arguments: Value) -> CallToolRequestParams {
        let mut arguments = arguments.as_object().unwrap().clone();
        arguments.entry("format").or_insert("json".into());
        let waits = |known: &Tool| {
            known.name == tool
                && known.input_schema["properties"]
                    .get("wait_seconds")
                    .is_some()
        };
        if self.cached_tools().iter().any(waits) {
            arguments.entry("wait_seconds").or_insert(300.into());
        }
        CallToolRequestParams::new(tool).with_arguments(arguments)
    }

    /// A path as a server under bubblewrap sees it.
    pub fn sees(&self, path: &std::path::Path) -> String {
        let outer = self.server.id().unwrap();
        let inner =
            std::fs::read_to_string(format!("/proc/{outer}/task/{outer}/children")).unwrap();
        format!("/proc/{}/root{}", inner.trim(), path.display())
    }

    /// Signals the server, and waits until it has gone.
    pub fn kill(mut self, signal: Signal) {
        kill(Pid::from_raw(self.server.id().unwrap() as i32), signal).unwrap();
        block_on(&self.runtime, EVENT_TIMEOUT, self.server.wait()).unwrap();
    }

    /// Closes the server's stdin, and waits until it has gone.
    pub fn hang_up(mut self) {
        block_on(&self.runtime, EVENT_TIMEOUT, self.service.cancel()).unwrap();
        let status = block_on(&self.runtime, EVENT_TIMEOUT, self.server.wait()).unwrap();
        assert!(status.success());
    }
}

#[track_caller]
fn block_on<T>(runtime: &Runtime, timeout: Duration, future: impl Future<Output = T>) -> T {
    runtime
        .block_on(async { tokio::time::timeout(timeout, future).await })
        .expect("gave up waiting for the server")
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.fields[field]
    }
}

impl Reply {
    #[track_caller]
    pub fn says(&self, expected: &str) -> &Self {
        assert!(
            self.text.contains(expected),
            "expected `{expected}` in:\n{}",
            self.text
        );
        self
    }

    #[track_caller]
    pub fn never_says(&self, unwanted: &str) -> &Self {
        assert!(
            !self.text.contains(unwanted),
            "did not expect `{unwanted}` in:\n{}",
            self.text
        );
        self
    }

    /// Checks a field, given as a JSON pointer without its leading slash.
    #[track_caller]
    pub fn has(&self, pointer: &str, expected: impl Into<Value>) -> &Self {
        assert_eq!(
            self.fields.pointer(&format!("/{pointer}")),
            Some(&expected.into()),
            "{pointer} in:\n{}",
            self.text
        );
        self
    }

    /// One field of each item of a list.
    pub fn each(&self, list: &str, field: &str) -> Vec<Value> {
        self[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[field].clone())
            .collect()
    }

    /// The failure whose id ends so.
    #[track_caller]
    pub fn failure(&self, end: &str) -> &Value {
        let mut failures = self["failures"].as_array().unwrap().iter();
        let found = failures.find(|failure| failure["id"].as_str().unwrap().ends_with(end));
        found.unwrap_or_else(|| panic!("no failure ends with {end} in:\n{}", self.text))
    }
}
