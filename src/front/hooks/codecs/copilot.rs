//! The protocol of Copilot CLI and VS Code, which read one file of hooks.

use serde_json::{Value, json};

use super::claude::{CLAUDE_CODE, block};
use super::{Codec, Decision, Point};

pub const CODEC: Codec = Codec {
    events: CLAUDE_CODE.events,
    shell_tools: &["Bash", "bash", "run_in_terminal"],
    edit_tools: &[
        "Edit",
        "Write",
        "apply_patch",
        "create",
        "create_file",
        "edit",
        "insert_edit_into_file",
        "multi_replace_string_in_file",
        "replace_string_in_file",
    ],
    other_point: unnamed_point,
    write,
};

/// Under its own names for events, Copilot CLI does not say which one it is.
fn unnamed_point(input: &Value) -> Option<Point> {
    let signs = [
        ("stopReason", Point::Stop),
        ("toolResult", Point::AfterTool),
        ("toolName", Point::BeforeTool),
        ("prompt", Point::Prompt),
    ];
    let (_, point) = signs
        .into_iter()
        .find(|(field, _)| input.get(field).is_some())?;
    input.get("hook_event_name").is_none().then_some(point)
}

/// Copilot CLI reads the fields at the top, and VS Code those inside.
fn write(input: &Value, decision: Decision) -> Option<Value> {
    let mut answer = match decision {
        Decision::Allow => return None,
        Decision::Deny(reason) => {
            json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
        }
        Decision::Remark(words) => json!({"additionalContext": words}),
        Decision::SendBack(reason) => block(&reason),
    };
    if let Some(event) = input.get("hook_event_name") {
        answer["hookSpecificOutput"] = answer.clone();
        answer["hookSpecificOutput"]["hookEventName"] = event.clone();
    }
    Some(answer)
}
