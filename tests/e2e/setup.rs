//! install, uninstall, doctor, completions and the report.

use crate::support::Project;

const JSON: &str =
    "{\n  // mine\n  \"SECTION\": {\n    \"other\": { \"command\": \"x\" } /* kept */\n  }\n}\n";
const TOML: &str =
    "# mine\n[SECTION.other]\ncommand = \"x\" # kept\n\n[profiles.a]\nmodel = \"m\"\n# end\n";
const CLIENTS: [[&str; 4]; 5] = [
    ["claude-code", ".mcp.json", "mcpServers", ".claude"],
    ["codex", ".codex/config.toml", "mcp_servers", ".agents"],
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

#[test]
fn doctor_names_what_is_broken_and_shows_no_key() {
    let project = Project::scripted("").with_env("OPENAI_API_KEY", "hidden");
    let (code, text) = project.cli(&["doctor"]);
    assert!(
        code == 0 && text.contains("OPENAI_API_KEY: set") && !text.contains("hidden"),
        "{text}"
    );
    project.edit("testloop.toml", "'sh', ", "'no-such-runner', ");
    project.write(".testloop/state/store.sqlite", &"not a store".repeat(99));
    let (code, text) = project.cli(&["doctor"]);
    assert!(
        code == 1 && text.starts_with("2 problems") && text.contains("no-such-runner"),
        "{text}"
    );
}

#[test]
fn bash_completes_the_commands_of_tools() {
    let project = Project::new(&[]);
    project.write("complete", &project.cli(&["completions", "bash"]).1);
    let ask = ". ./complete; COMP_WORDS=(testloop gates --pl); COMP_CWORD=2; _testloop testloop --pl gates; echo $COMPREPLY";
    assert_eq!(project.run("bash", &["-c", ask]), "--plan-only\n");
}

#[test]
fn the_report_shows_names_as_text_and_marks_a_stale_run() {
    let project = Project::scripted(
        "report '<testcase name=\"&lt;script>a\"><failure message=\"&lt;img src=b>\"/></testcase>'",
    );
    project.cli(&["test"]);
    let page = || {
        assert_eq!(project.cli(&["report"]).0, 0);
        project.read(".testloop/state/report.html")
    };
    let fresh = page();
    assert!(fresh.contains("&lt;script&gt;a") && fresh.contains("&lt;img src=b&gt;"));
    assert!(
        ["<script", "<img", ">stale<"]
            .iter()
            .all(|markup| !fresh.contains(markup))
    );
    project.append("test.sh", "\n");
    assert!(page().contains(">stale<"));
}
