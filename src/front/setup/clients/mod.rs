//! Each client's file of MCP servers, and edits to it that keep all else as it is.

mod json;
mod toml;

use serde_json::{Value, json};

use crate::base::types::{text, word_enum};

const SERVER: &str = "testloop";
/// Such an entry is the user's own, and is neither changed nor removed.
const REMOTE_ENTRY: &str = "its `testloop` entry names a URL";
/// Well above a call's default wait, so that a longer `wait_seconds` works too.
const CALL_TIMEOUT_SECONDS: u64 = 900;
/// Codex withholds all but a few variables, and runners are found by these.
const FORWARDED_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "GOPATH",
    "JAVA_HOME",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
];

word_enum!(Client {
    ClaudeCode = "claude-code",
    Codex = "codex",
    Cursor = "cursor",
    VsCode = "vscode",
    Gemini = "gemini",
});

impl Client {
    /// From the project root.
    pub fn servers_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Cursor => ".cursor/mcp.json",
            Self::VsCode => ".vscode/mcp.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    /// From the project root.
    pub fn skills_folder(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude/skills",
            Self::Codex => ".agents/skills",
            Self::Cursor => ".cursor/skills",
            Self::VsCode => ".github/skills",
            Self::Gemini => ".gemini/skills",
        }
    }

    /// The key under which its file lists servers.
    fn servers_section(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::VsCode => "servers",
        }
    }

    fn entry(self, program: &str) -> Value {
        // Editors do not start a server in the project's folder.
        let rooted = ["serve", "--root", "${workspaceFolder}"];
        let timeout_ms = CALL_TIMEOUT_SECONDS * 1000;
        match self {
            Self::ClaudeCode => json!({
                "type": "stdio",
                "command": program,
                "args": ["serve"],
                "timeout": timeout_ms,
            }),
            Self::Codex => json!({
                "command": program,
                "args": ["serve"],
                "startup_timeout_sec": 30,
                "tool_timeout_sec": CALL_TIMEOUT_SECONDS,
                "env_vars": FORWARDED_VARIABLES,
            }),
            Self::Cursor => json!({"command": program, "args": rooted}),
            Self::VsCode => json!({"type": "stdio", "command": program, "args": rooted}),
            Self::Gemini => json!({"command": program, "args": ["serve"], "timeout": timeout_ms}),
        }
    }

    /// Its file of servers with testloop in it. An entry that is there already gains the keys that
    /// it lacks, and only its path to testloop changes.
    pub fn with_server(self, file: &str, program: &str) -> Result<String, String> {
        let entry = self.entry(program);
        let entry = entry.as_object().expect("an entry is an object");
        edit_text(file, |text| match self {
            Self::Codex => toml::with_entry(text, self.servers_section(), entry),
            _ => json::with_entry(text, self.servers_section(), entry),
        })
    }

    /// Its file of servers without testloop. That is empty when nothing else is left.
    pub fn without_server(self, file: &str) -> Result<String, String> {
        edit_text(file, |text| match self {
            Self::Codex => toml::without_entry(text, self.servers_section()),
            _ => json::without_entry(text, self.servers_section()),
        })
    }
}

/// Edits a file's decoded text. What decoding dropped in front of it, a byte-order mark, is put
/// back, so that an uninstall restores the file byte for byte.
fn edit_text(
    file: &str,
    edit: impl FnOnce(&str) -> Result<String, String>,
) -> Result<String, String> {
    let text = text::decode(file.as_bytes());
    let dropped = file.strip_suffix(&*text).unwrap_or_default();
    let edited = edit(&text)?;
    if edited.trim().is_empty() || json::is_empty_object(&edited) {
        return Ok(String::new());
    }
    Ok(format!("{dropped}{edited}"))
}

/// Any other program is the user's own wrapper.
fn is_testloop(program: &str) -> bool {
    program.rsplit('/').next() == Some(SERVER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_and_line_endings_survive_an_install_and_an_uninstall() {
        for (client, file) in [
            (
                Client::Cursor,
                "\u{feff}{\r\n  \"theme\": \"dark\"\r\n}\r\n",
            ),
            (Client::Codex, "\u{feff}model = \"small\"\r\n# The end.\r\n"),
        ] {
            let installed = client.with_server(file, "testloop").unwrap();
            assert!(installed.starts_with('\u{feff}'), "{installed:?}");
            assert_eq!(client.without_server(&installed).unwrap(), file);
        }
    }
}
