//! Gemini CLI's protocol.

use serde_json::json;

use super::claude::block;
use super::{Codec, Decision, Point};

pub const CODEC: Codec = Codec {
    events: [
        (Point::Prompt, "BeforeAgent"),
        (Point::BeforeTool, "BeforeTool"),
        (Point::AfterTool, "AfterTool"),
        (Point::Stop, "AfterAgent"),
    ],
    shell_tools: &["run_shell_command"],
    edit_tools: &["replace", "write_file"],
    other_point: |_| None,
    write: |_, decision| match decision {
        Decision::Allow => None,
        Decision::Deny(reason) => Some(json!({"decision": "deny", "reason": reason})),
        Decision::Remark(words) => Some(json!({
            "hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": words},
        })),
        Decision::SendBack(reason) => Some(block(&reason)),
    },
};
