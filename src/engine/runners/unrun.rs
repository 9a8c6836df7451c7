//! Tests that can be seen in the project and that no detected suite runs.

use schemars::JsonSchema;
use serde::Serialize;

use super::folder::{is_sample, project_files};
use crate::base::types::ProjectPath;
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;

/// A build tool that has no runner, and whose reports the `command` runner can read.
struct BuildTool {
    name: &'static str,
    /// How the names of its project files end.
    manifests: &'static [&'static str],
    /// A script in the project that is preferred to the installed program.
    wrapper: Option<&'static str>,
    program: &'static str,
    arguments: &'static [&'static str],
    report: &'static str,
}

const BUILD_TOOLS: &[BuildTool] = &[
    BuildTool {
        name: "maven",
        manifests: &["pom.xml"],
        wrapper: Some("mvnw"),
        program: "mvn",
        arguments: &["test", "--batch-mode", "--fail-at-end"],
        report: "**/target/surefire-reports/TEST-*.xml",
    },
    BuildTool {
        name: "gradle",
        manifests: &[
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        wrapper: Some("gradlew"),
        program: "gradle",
        arguments: &["cleanTest", "test", "--continue", "--no-build-cache"],
        report: "**/build/test-results/**/TEST-*.xml",
    },
    BuildTool {
        name: "dotnet",
        manifests: &[".sln", ".slnx", ".csproj", ".fsproj"],
        wrapper: None,
        program: "dotnet",
        arguments: &["test", "--logger", "trx"],
        report: "**/TestResults/*.trx",
    },
];

/// A suite for testloop.toml, for a build tool whose tests are not detected.
#[derive(Serialize, JsonSchema)]
pub struct Suggestion {
    pub tool: &'static str,
    pub config: String,
}

/// Describes each group of tests that is not run, so that a green does not hide it.
pub fn unrun(workspace: &Workspace, config: &Config) -> Vec<String> {
    if !config.detects_suites() {
        return Vec::new();
    }
    let files = project_files(workspace);
    suggestions_for(workspace, config, &files)
        .iter()
        .map(|suggestion| {
            format!(
                "the {} project, for which project_status suggests a suite",
                suggestion.tool
            )
        })
        .collect()
}

pub fn suggestions(workspace: &Workspace, config: &Config) -> Vec<Suggestion> {
    if !config.detects_suites() {
        return Vec::new();
    }
    suggestions_for(workspace, config, &project_files(workspace))
}

fn suggestions_for(workspace: &Workspace, config: &Config, files: &[ProjectPath]) -> Vec<Suggestion> {
    BUILD_TOOLS
        .iter()
        .filter(|tool| !tool.has_a_table(config))
        .filter_map(|tool| {
            let folder = tool.outermost_folder(files)?;
            Some(Suggestion {
                tool: tool.name,
                config: tool.config(workspace, &folder),
            })
        })
        .collect()
}

impl BuildTool {
    fn has_a_table(&self, config: &Config) -> bool {
        let mut commands = config.suites.values().flat_map(|table| &table.command);
        config.suites.contains_key(self.name)
            || commands.any(|command| command.iter().any(|word| word == self.program))
    }

    fn outermost_folder(&self, files: &[ProjectPath]) -> Option<ProjectPath> {
        files
            .iter()
            .filter(|file| self.manifests.iter().any(|ending| file.ends_with(ending)))
            .filter(|file| !is_sample(file))
            .map(ProjectPath::folder)
            .min_by_key(|folder| folder.len())
    }

    fn config(&self, workspace: &Workspace, folder: &ProjectPath) -> String {
        let program = match self.wrapper {
            Some(wrapper) if workspace.root().join(folder).join(wrapper).is_file() => {
                format!("./{wrapper}")
            }
            _ => self.program.to_owned(),
        };
        let command = toml::Value::from([&[program.as_str()], self.arguments].concat());
        let mut config = format!("[suites.{}]\nrunner = \"command\"\n", self.name);
        if !folder.is_empty() {
            config += &format!("cwd = {}\n", toml::Value::from(folder.as_str()));
        }
        config + &format!("command = {command}\nreport = \"{}\"\n", self.report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_is_a_table_for_the_outermost_project() {
        let root = tempfile::tempdir().unwrap();
        let workspace = Workspace::locate(Some(root.path())).unwrap();
        let files = ["api/Cart/Cart.csproj".into(), "api/Shop.sln".into()];
        assert_eq!(
            suggestions_for(&workspace, &Config::default(), &files)[0].config,
            "[suites.dotnet]\nrunner = \"command\"\ncwd = \"api\"\n\
             command = [\"dotnet\", \"test\", \"--logger\", \"trx\"]\n\
             report = \"**/TestResults/*.trx\"\n"
        );
    }
}
