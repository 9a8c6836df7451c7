//! install and uninstall.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Project;

const JSON: &str =
    "{\n  // mine\n  \"SECTION\": {\n    \"other\": { \"command\": \"x\" } /* kept */\n  }\n}\n";
const TOML: &str =
    "# mine\n[SECTION.other]\ncommand = \"x\" # kept\n\n[profiles.a]\nmodel = \"m\"\n# end\n";
const CLIENTS: [[&str; 4]; 7] = [
    ["claude-code", ".mcp.json", "mcpServers", ".claude"],
    ["codex", ".codex/config.toml", "mcp_servers", ".agents"],
    ["copilot", ".mcp.json", "mcpServers", ".github"],
    ["opencode", "opencode.json", "mcp", ".opencode"],
    ["cursor", ".cursor/mcp.json", "mcpServers", ".cursor"],
    ["vscode", ".vscode/mcp.json", "servers", ".github"],
    ["gemini", ".gemini/settings.json", "mcpServers", ".gemini"],
];

#[test]
fn install_keeps_all_else_can_be_repeated_and_is_undone() {
    for [client, file, section, home] in CLIENTS {
        let before = if client == "codex" { TOML } else { JSON }.replace("SECTION", section);
        let project = Project::new(&[(file, &before)]);
        let skill = format!("{home}/skills/test-cycle/SKILL.md");
        assert!(
            project
                .cli(&["install", client, "--dry-run"])
                .1
                .contains("Would write")
        );
        assert!(project.read(file) == before && !project.has(&skill));

        assert_eq!(project.cli(&["install", client]).0, 0);
        let after = project.read(file);
        assert!(after.contains("testloop") && project.has(&skill), "{after}");
        let kept = |line: &str| after.replace(',', "").contains(line);
        assert!(before.lines().all(kept), "{after}");
        assert!(
            project
                .cli(&["install", client])
                .1
                .starts_with("Nothing to change")
        );

        let edited = format!("{home}/skills/quality-gates/SKILL.md");
        project.append(&edited, "My own rule.");
        assert!(project.cli(&["uninstall", client]).1.contains("Left alone"));
        assert_eq!(project.read(file), before);
        assert!(!project.has(&skill) && project.has(&edited));
    }
}

#[test]
fn a_broken_file_a_remote_entry_and_a_wrapper_are_left_as_they_are() {
    for text in [
        "{ broken",
        r#"{"mcpServers": {"testloop": {"url": "http://localhost/mcp"}}}"#,
    ] {
        let project = Project::new(&[(".mcp.json", text)]);
        for command in ["install", "uninstall"] {
            assert!(
                project
                    .cli(&[command, "claude-code"])
                    .1
                    .starts_with("bad-config: .mcp.json")
            );
        }
        assert!(project.read(".mcp.json") == text && !project.has(".claude"));
    }
    let wrapper = "[mcp_servers.testloop]\ncommand = '/opt/wrapper' # mine\n";
    let project = Project::new(&[(".codex/config.toml", wrapper)]);
    project.cli(&["install", "codex"]);
    assert!(project.read(".codex/config.toml").starts_with(wrapper));
}

fn all_files(project: &Project) -> BTreeMap<String, Vec<u8>> {
    let entries = ignore::WalkBuilder::new(project.path(""))
        .standard_filters(false)
        .build()
        .flatten();
    let file = |entry: ignore::DirEntry| {
        Some((
            entry.path().display().to_string(),
            std::fs::read(entry.path()).ok()?,
        ))
    };
    entries.filter_map(file).collect()
}

fn at_home(project: Project) -> Project {
    let home = project.path("home").display().to_string();
    let unset = [
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "COPILOT_HOME",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
    ];
    unset
        .iter()
        .fold(project.with_env("HOME", &home), |project, name| {
            project.with_env(name, "")
        })
}

fn json_in(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

const OWN_HOOK: &str = r#"{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"say done"}]}]},"permissions":{"allow":[]}}"#;

#[test]
fn the_clients_in_use_are_found_and_each_file_is_given_back_as_it_was() {
    let project = at_home(Project::new(&[
        (".claude/settings.json", OWN_HOOK),
        (".mcp.json", "{}"),
        (".codex/config.toml", "model = 'm'"),
        (
            ".cursor/hooks.json",
            "{\r\n\t\"version\": 1,\r\n\t\"hooks\": {}\r\n}",
        ),
        (".gemini/settings.json", ""),
        ("home/.copilot/config.json", "{}"),
    ]));
    let before = all_files(&project);
    let text = project.cli(&["install", "--approve-tools"]).1;
    assert!(
        text.starts_with("Installed for claude-code, codex, cursor, gemini.")
            && text.contains("as you"),
        "{text}"
    );
    let settings = json_in(&project, ".claude/settings.json");
    assert_eq!(
        settings["hooks"]["Stop"][0]["hooks"][0]["command"],
        "say done"
    );
    assert_eq!(settings["permissions"]["allow"][0], "mcp__testloop");
    assert!(
        project
            .read(".codex/config.toml")
            .contains("default_tools_approval_mode = \"approve\"")
    );
    assert!(project.cli(&["install"]).1.starts_with("Nothing to change"));
    project.cli(&["install", "--no-hooks"]);
    assert!(
        !project.has(".codex/hooks.json")
            && !project
                .read(".claude/settings.json")
                .contains("hook --client")
    );
    project.cli(&["uninstall"]);
    assert_eq!(all_files(&project), before);

    assert!(
        project
            .cli(&["install", "--user"])
            .1
            .starts_with("Installed for copilot.")
    );
    assert!(
        project.has("home/.copilot/mcp-config.json")
            && project.has("home/.copilot/hooks/testloop.json")
    );
    project.cli(&["uninstall", "--user"]);
    assert_eq!(all_files(&project), before);
    let (code, text) = at_home(Project::new(&[])).cli(&["install"]);
    assert!(
        code == 2 && text.contains("Name one of: claude-code"),
        "{text}"
    );
}

#[test]
fn what_the_user_added_since_and_what_another_client_needs_stay() {
    let project = Project::new(&[(".claude/settings.json", OWN_HOOK)]);
    for client in ["claude-code", "copilot", "vscode"] {
        project.cli(&["install", client]);
    }
    assert!(
        !project
            .read(".claude/settings.json")
            .contains("mcp__testloop")
    );
    project.edit(".claude/settings.json", "say done", "say over");
    project.cli(&["uninstall", "claude-code"]);
    project.cli(&["uninstall", "vscode"]);
    let expected: Value = serde_json::from_str(&OWN_HOOK.replace("done", "over")).unwrap();
    assert_eq!(json_in(&project, ".claude/settings.json"), expected);
    let shared = [
        ".mcp.json",
        ".github/hooks/testloop.json",
        ".github/skills/test-cycle/SKILL.md",
    ];
    assert_eq!(shared.map(|file| project.has(file)), [true; 3]);
    project.cli(&["uninstall", "copilot"]);
    assert_eq!(shared.map(|file| project.has(file)), [false; 3]);
}

#[test]
fn an_earlier_entry_loses_its_time_limit_and_gains_the_projects_variables() {
    let entry = r#"{"mcpServers": {"testloop": {"command": "/old/testloop", "args": ["serve"], "timeout": 900000}}}"#;
    let project = Project::new(&[
        (".mcp.json", entry),
        (".gemini/settings.json", entry),
        (
            "testloop.toml",
            "[suites.pytest]\npass_env = ['DB_TOKEN']\n",
        ),
    ]);
    let server = |client, file| {
        project.cli(&["install", client]);
        json_in(&project, file)["mcpServers"]["testloop"].take()
    };
    let claude = server("claude-code", ".mcp.json");
    assert!(
        claude["timeout"].is_null() && claude["command"] != "/old/testloop",
        "{claude}"
    );
    let gemini = server("gemini", ".gemini/settings.json");
    assert_eq!(
        (&gemini["env"]["DB_TOKEN"], &gemini["timeout"]),
        (&"$DB_TOKEN".into(), &86_400_000.into())
    );
}

#[test]
fn a_binary_that_was_started_from_a_cache_outlives_it() {
    let project = at_home(Project::new(&[("home/.npm/_npx/1/keep", "")]));
    let cached = project
        .path("home/.npm/_npx/1/testloop")
        .display()
        .to_string();
    project.run("cp", &[env!("CARGO_BIN_EXE_testloop"), &cached]);
    project.run(&cached, &["install", "claude-code"]);
    project.run("rm", &["-r", "home/.npm"]);
    let servers = json_in(&project, ".mcp.json");
    let command = servers["mcpServers"]["testloop"]["command"]
        .as_str()
        .unwrap();
    assert!(project.run(command, &["--version"]).starts_with("testloop"));
}

#[test]
fn the_plugin_has_the_hooks_that_an_install_writes() {
    let project = Project::new(&[]);
    project.cli(&["install", "claude-code"]);
    let program = json_in(&project, ".mcp.json")["mcpServers"]["testloop"]["command"].take();
    let installed = project
        .read(".claude/settings.json")
        .replace(program.as_str().unwrap(), "testloop");
    let plugin = include_str!("../../hooks/hooks.json");
    assert_eq!(
        serde_json::from_str::<Value>(&installed).unwrap(),
        plugin.parse::<Value>().unwrap()
    );
}
