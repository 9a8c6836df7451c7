//! Cursor's protocol.

use serde_json::json;

use super::{Codec, Decision, Point};

pub const CODEC: Codec = Codec {
    events: [
        (Point::Prompt, "beforeSubmitPrompt"),
        (Point::BeforeTool, "preToolUse"),
        (Point::AfterTool, "postToolUse"),
        (Point::Stop, "stop"),
    ],
    shell_tools: &["Shell"],
    edit_tools: &["Delete", "Write"],
    other_point: |input| match input["hook_event_name"].as_str()? {
        "beforeShellExecution" => Some(Point::BeforeTool),
        "afterFileEdit" => Some(Point::AfterTool),
        _ => None,
    },
    write: |_, decision| match decision {
        Decision::Allow => None,
        Decision::Deny(reason) => Some(json!({"permission": "deny", "agent_message": reason})),
        Decision::Remark(words) => Some(json!({"additional_context": words})),
        Decision::SendBack(words) => Some(json!({"followup_message": words})),
    },
};
