//! Logs a call's run in the testing session whose id the call passed.

use serde_json::{Value, json};

use crate::base::types::{Problem, ProblemCode, Result, RunStatus};
use crate::base::workspace::Workspace;
use crate::engine::tool::{Answer, Call, InSession, Object, Reply, Tool};
use crate::front::status::runs;
use crate::loops::session::{EventType, Note, Sessions};

/// A call that passed a session's id. No other call is affected, so a forgotten session locks nobody out.
pub struct Binding {
    workspace: Workspace,
    session_id: String,
    tool: &'static str,
}

impl Binding {
    /// Takes the `session` argument out of a call. It refuses a call that may not be made there.
    pub fn take_from(
        arguments: &mut Object,
        tool: &Tool,
        workspace: &Workspace,
    ) -> Result<Option<Self>> {
        if tool.in_session == InSession::Ignored {
            return Ok(None);
        }
        let Some(Value::String(session_id)) = arguments.remove("session") else {
            return Ok(None);
        };
        Sessions::new(workspace, None)?.require_open(&session_id)?;
        if may_write_project_files(tool, arguments) {
            return Err(Problem::new(
                ProblemCode::TestingSessionReadOnly,
                format!(
                    "this {} call may write project files, which are read-only in a testing session",
                    tool.name
                ),
                "Log what you would have done, or stop the session first.",
            ));
        }
        Ok(Some(Self {
            workspace: workspace.clone(),
            session_id,
            tool: tool.name,
        }))
    }

    /// Logs the run that an answer reports, if it reports one.
    pub fn log_answer(self, answer: &mut Answer) {
        let Some((run_id, verdict)) = answer.run.clone() else {
            return;
        };
        if let Err(problem) = self.log_run(&run_id, verdict) {
            // The session may have been stopped meanwhile. The result is still wanted.
            answer.text += &format!("\nWarning: not logged in the session ({}).", problem.code);
        } else if verdict == RunStatus::Running.as_str() {
            // A run may outlast its call, and the session should still get its verdict.
            std::thread::spawn(move || {
                if let Err(problem) = self.wait_and_log(&run_id) {
                    eprintln!(
                        "{run_id} was not logged in the session {}: {problem}",
                        self.session_id
                    );
                }
            });
        }
    }

    fn wait_and_log(&self, run_id: &str) -> Result<()> {
        let call = Call {
            is_command_line: false,
            workspace: &self.workspace,
            caller: &(),
            wait: None,
            page: 0..0,
        };
        let view = runs::wait_and_view(&call, run_id)?;
        let verdict = view.run().map_or("ended", |(_, verdict)| verdict);
        Sessions::new(&self.workspace, None)?.require_open(&self.session_id)?;
        self.log_run(run_id, verdict)
    }

    fn log_run(&self, run_id: &str, verdict: &str) -> Result<()> {
        let note = Note {
            summary: Some(format!("{} {run_id}: {verdict}", self.tool)),
            result: Some(verdict.to_owned()),
            rationale: Some("Recorded by testloop.".to_owned()),
            ..Note::default()
        };
        let context = json!({"tool": self.tool, "run_id": run_id, "verdict": verdict});
        let sessions = Sessions::new(&self.workspace, None)?;
        sessions.log(Some(&self.session_id), EventType::ToolRun, note, context)?;
        Ok(())
    }
}

fn may_write_project_files(tool: &Tool, arguments: &Object) -> bool {
    match tool.in_session {
        InSession::Refused => true,
        InSession::Only(allowed) => !allowed.iter().any(|action| arguments["action"] == *action),
        InSession::Logged | InSession::Allowed | InSession::Ignored => false,
    }
}
