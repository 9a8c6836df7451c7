//! Where each client keeps its servers, hooks and skills, in a project and for a user.

use std::path::{Path, PathBuf};

use super::Client;

/// Whose set-up it is.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// With the project's root.
    Project(&'a Path),
    /// With the user's home folder.
    User(&'a Path),
}

pub struct Places {
    pub servers: PathBuf,
    /// `None` for a client whose hooks are not served.
    pub hooks: Option<PathBuf>,
    pub skills: PathBuf,
}

impl<'a> Scope<'a> {
    pub fn folder(self) -> &'a Path {
        let (Self::Project(folder) | Self::User(folder)) = self;
        folder
    }
}

impl Client {
    pub fn places(self, scope: Scope) -> Places {
        let mut places = match scope {
            Scope::Project(root) => self.places_in_project(root),
            Scope::User(home) => self.places_of_user(home),
        };
        let with_comments = places.servers.with_extension("jsonc");
        if self == Self::OpenCode && with_comments.exists() {
            places.servers = with_comments;
        }
        places
    }

    fn places_in_project(self, root: &Path) -> Places {
        let (servers, hooks, skills) = match self {
            Self::ClaudeCode => (".mcp.json", Some(".claude/settings.json"), ".claude/skills"),
            Self::Codex => (
                ".codex/config.toml",
                Some(".codex/hooks.json"),
                ".agents/skills",
            ),
            Self::Copilot => (
                ".mcp.json",
                Some(".github/hooks/testloop.json"),
                ".github/skills",
            ),
            Self::Cursor => (
                ".cursor/mcp.json",
                Some(".cursor/hooks.json"),
                ".cursor/skills",
            ),
            Self::Gemini => (
                ".gemini/settings.json",
                Some(".gemini/settings.json"),
                ".gemini/skills",
            ),
            Self::OpenCode => ("opencode.json", None, ".opencode/skills"),
            Self::VsCode => (
                ".vscode/mcp.json",
                Some(".github/hooks/testloop.json"),
                ".github/skills",
            ),
        };
        Places {
            servers: root.join(servers),
            hooks: hooks.map(|file| root.join(file)),
            skills: root.join(skills),
        }
    }

    fn places_of_user(self, home: &Path) -> Places {
        let own = self.user_folder(home);
        let within = |servers: &str, hooks: Option<&str>| Places {
            servers: own.join(servers),
            hooks: hooks.map(|file| own.join(file)),
            skills: own.join("skills"),
        };
        match self {
            Self::ClaudeCode => Places {
                servers: folder_in("CLAUDE_CONFIG_DIR")
                    .unwrap_or(home.into())
                    .join(".claude.json"),
                ..within("", Some("settings.json"))
            },
            Self::Codex => Places {
                skills: home.join(".agents/skills"),
                ..within("config.toml", Some("hooks.json"))
            },
            Self::Copilot => within("mcp-config.json", Some("hooks/testloop.json")),
            Self::Cursor => within("mcp.json", Some("hooks.json")),
            Self::Gemini => within("settings.json", Some("settings.json")),
            Self::OpenCode => within("opencode.json", None),
            Self::VsCode => Places {
                servers: own.join("mcp.json"),
                ..Self::Copilot.places_of_user(home)
            },
        }
    }

    fn user_folder(self, home: &Path) -> PathBuf {
        let settings = folder_in("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        match self {
            Self::ClaudeCode => folder_in("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")),
            Self::Codex => folder_in("CODEX_HOME").unwrap_or(home.join(".codex")),
            Self::Copilot => folder_in("COPILOT_HOME").unwrap_or(home.join(".copilot")),
            Self::Cursor => home.join(".cursor"),
            Self::Gemini => home.join(".gemini"),
            Self::OpenCode => settings.join("opencode"),
            Self::VsCode if cfg!(target_os = "macos") => {
                home.join("Library/Application Support/Code/User")
            }
            Self::VsCode => settings.join("Code/User"),
        }
    }

    /// Whether the project or the user has files of this client's.
    pub fn is_used_in(self, scope: Scope) -> bool {
        let signs: &[&str] = match self {
            Self::ClaudeCode => &[".claude", "CLAUDE.md"],
            Self::Codex => &[".codex"],
            Self::Copilot => &[
                ".github/copilot",
                ".github/copilot-instructions.md",
                ".github/hooks",
            ],
            Self::Cursor => &[".cursor", ".cursorrules"],
            Self::Gemini => &[".gemini", "GEMINI.md"],
            Self::OpenCode => &[".opencode", "opencode.json", "opencode.jsonc"],
            Self::VsCode => &[".vscode"],
        };
        match scope {
            Scope::Project(root) => signs.iter().any(|sign| root.join(sign).exists()),
            Scope::User(home) => self.user_folder(home).exists(),
        }
    }
}

/// The folder that a variable names.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
}
