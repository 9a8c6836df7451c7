//! Claude Code's protocol, which Codex has taken over.

use serde_json::{Value, json};

use super::{Codec, Decision, Point};

pub const CLAUDE_CODE: Codec = Codec {
    events: [
        (Point::Prompt, "UserPromptSubmit"),
        (Point::BeforeTool, "PreToolUse"),
        (Point::AfterTool, "PostToolUse"),
        (Point::Stop, "Stop"),
    ],
    shell_tools: &["Bash"],
    edit_tools: &["Edit", "MultiEdit", "NotebookEdit", "Write"],
    other_point: |_| None,
    write: |_, decision| as_feedback(decision),
};

/// Codex fails a hook that answers a stop in any other way than with a block.
pub const CODEX: Codec = Codec {
    edit_tools: &["apply_patch"],
    ..PLAIN
};

/// For `testloop hook` with no client named.
pub const PLAIN: Codec = Codec {
    write: |_, decision| match decision {
        Decision::SendBack(reason) => Some(block(&reason)),
        other => as_feedback(other),
    },
    ..CLAUDE_CODE
};

/// Claude Code shows a block to the user as an error, and this as feedback.
pub fn as_feedback(decision: Decision) -> Option<Value> {
    let fields = match decision {
        Decision::Allow => return None,
        Decision::Deny(reason) => json!({
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }),
        Decision::Remark(words) => {
            json!({"hookEventName": "PostToolUse", "additionalContext": words})
        }
        Decision::SendBack(words) => json!({"hookEventName": "Stop", "additionalContext": words}),
    };
    Some(json!({"hookSpecificOutput": fields}))
}

pub fn block(reason: &str) -> Value {
    json!({"decision": "block", "reason": reason})
}
