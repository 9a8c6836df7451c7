//! Each client's files of MCP servers and hooks, and edits to them that keep all else as it is.

mod hooks;
mod json;
mod places;
mod toml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use places::{Scope, folder_in};

use crate::base::types::{text, word_enum};
use crate::base::workspace::Workspace;

const SERVER: &str = "testloop";
/// Such an entry is the user's own, and is neither changed nor removed.
const REMOTE_ENTRY: &str = "its `testloop` entry names a URL";
/// For clients whose own limit is lower. It is the longest `wait_seconds`.
const CALL_TIMEOUT_SECONDS: u64 = crate::base::workspace::config::MAX_SECONDS;
/// What earlier installs wrote as a call's time limit, in seconds. It is no choice of the user's.
const FORMER_TIMEOUT_SECONDS: u64 = 900;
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
    Copilot = "copilot",
    Cursor = "cursor",
    Gemini = "gemini",
    OpenCode = "opencode",
    VsCode = "vscode",
});

/// How testloop is to be set up.
pub struct Registration<'a> {
    pub program: &'a str,
    pub has_hooks: bool,
    pub approves_tools: bool,
    /// Those that the server is to pass on.
    pub variables: BTreeSet<String>,
}

/// Whether a client has testloop's hooks in its own file, the project's or the user's.
pub fn has_hooks(workspace: &Workspace, client: Client) -> bool {
    let home = folder_in("HOME");
    let scopes = home
        .as_deref()
        .map(Scope::User)
        .into_iter()
        .chain([Scope::Project(workspace.root())]);
    let mut files = scopes.filter_map(|scope| client.places(scope).hooks);
    files.any(|file| std::fs::read_to_string(file).is_ok_and(|text| hooks::has_hooks(&text)))
}

impl Client {
    pub const ALL: [Self; 7] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Copilot,
        Self::Cursor,
        Self::Gemini,
        Self::OpenCode,
        Self::VsCode,
    ];

    /// Those that hold its servers and its hooks.
    pub fn files(self, scope: Scope) -> BTreeSet<PathBuf> {
        let places = self.places(scope);
        places.hooks.into_iter().chain([places.servers]).collect()
    }

    /// Whether its files can say that a server's tools need no approval.
    pub fn keeps_approvals(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Gemini)
    }

    /// Its events list handlers, and no groups of them.
    fn lists_hooks_flat(self) -> bool {
        matches!(self, Self::Copilot | Self::Cursor | Self::VsCode)
    }

    /// The key under which its file lists servers.
    fn servers_section(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Copilot | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::OpenCode => "mcp",
            Self::VsCode => "servers",
        }
    }

    fn entry(self, registration: &Registration) -> Value {
        let Registration {
            program, variables, ..
        } = registration;
        // Editors do not start a server in the project's folder.
        let rooted = ["serve", "--root", "${workspaceFolder}"];
        let forwarded = FORWARDED_VARIABLES
            .iter()
            .copied()
            .chain(variables.iter().map(String::as_str));
        let mut entry = match self {
            Self::ClaudeCode | Self::Copilot => {
                json!({"type": "stdio", "command": program, "args": ["serve"]})
            }
            Self::Codex => json!({
                "command": program,
                "args": ["serve"],
                "startup_timeout_sec": 30,
                "tool_timeout_sec": CALL_TIMEOUT_SECONDS,
                "env_vars": BTreeSet::from_iter(forwarded),
            }),
            Self::Cursor => json!({"command": program, "args": rooted}),
            Self::Gemini => {
                json!({"command": program, "args": ["serve"], "timeout": CALL_TIMEOUT_SECONDS * 1000})
            }
            Self::OpenCode => json!({"type": "local", "command": [program, "serve"]}),
            Self::VsCode => json!({"type": "stdio", "command": program, "args": rooted}),
        };
        // Gemini withholds whatever looks like a secret, unless the entry names it.
        if self == Self::Gemini && !variables.is_empty() {
            entry["env"] = variables
                .iter()
                .map(|name| (name.clone(), format!("${name}")))
                .collect();
        }
        match self {
            Self::Codex if registration.approves_tools => {
                entry["default_tools_approval_mode"] = "approve".into()
            }
            Self::Gemini if registration.approves_tools => entry["trust"] = true.into(),
            _ => {}
        }
        entry
    }

    /// One of its files with testloop in it. An entry that is there already gains what it lacks, and
    /// only its path to testloop changes.
    pub fn with_testloop(
        self,
        scope: Scope,
        path: &Path,
        file: &str,
        registration: &Registration,
    ) -> Result<String, String> {
        let places = self.places(scope);
        let entry = self.entry(registration);
        let entry = entry.as_object().expect("an entry is an object");
        edit_text(file, |text| {
            let mut text = match self {
                _ if path != places.servers => text.to_owned(),
                Self::Codex => toml::with_entry(text, self.servers_section(), entry)?,
                _ => json::with_entry(text, self.servers_section(), entry)?,
            };
            if places.hooks.as_deref() == Some(path) {
                text = match registration.has_hooks {
                    true => hooks::with_hooks(&text, self, registration.program)?,
                    false => hooks::without_hooks(&text)?,
                };
                if self == Self::ClaudeCode && registration.approves_tools {
                    text = hooks::with_approval(&text)?;
                }
            }
            Ok(text)
        })
    }

    /// One of its files without testloop. That is empty when nothing else is left.
    pub fn without_testloop(self, scope: Scope, path: &Path, file: &str) -> Result<String, String> {
        let places = self.places(scope);
        edit_text(file, |text| {
            let text = match self {
                _ if path != places.servers => hooks::without_approval(text)?,
                Self::Codex => return toml::without_entry(text, self.servers_section()),
                _ => json::without_entry(text, self.servers_section())?,
            };
            hooks::without_hooks(&text)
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
    if edited.trim().is_empty() || json::is_empty(&edited) {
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
            let registration = Registration {
                program: "testloop",
                has_hooks: false,
                approves_tools: true,
                variables: BTreeSet::new(),
            };
            let scope = Scope::Project(Path::new("/project"));
            let path = client.places(scope).servers;
            let installed = client
                .with_testloop(scope, &path, file, &registration)
                .unwrap();
            assert!(installed.starts_with('\u{feff}'), "{installed:?}");
            assert_eq!(
                client.without_testloop(scope, &path, &installed).unwrap(),
                file
            );
        }
    }
}
