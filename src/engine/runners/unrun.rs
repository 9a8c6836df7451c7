//! Tests that can be seen in the project and that no runner starts: those of a dotnet project.

use schemars::JsonSchema;
use serde::Serialize;

use super::folder::is_sample;
use crate::base::types::ProjectPath;
use crate::base::workspace::config::Config;

const DOTNET: &str = "dotnet";
const PROJECT_EXTENSIONS: &[&str] = &["sln", "slnx", "csproj", "fsproj"];

/// A suite for testloop.toml, for a build tool whose tests are not detected.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Suggestion {
    pub tool: &'static str,
    pub config: String,
}

impl Suggestion {
    /// Describes the tests that are not run, so that a green does not hide them.
    pub fn what_is_not_run(&self) -> String {
        format!(
            "the {} project, for which project_status suggests a suite",
            self.tool
        )
    }
}

pub fn suggestions(files: &[ProjectPath], config: &Config) -> Vec<Suggestion> {
    Vec::from_iter(for_dotnet(files).filter(|_| !has_a_table(config)))
}

fn has_a_table(config: &Config) -> bool {
    let mut commands = config.suites.values().flat_map(|table| &table.command);
    config.suites.contains_key(DOTNET)
        || commands.any(|command| command.iter().any(|word| word == DOTNET))
}

fn for_dotnet(files: &[ProjectPath]) -> Option<Suggestion> {
    let outermost = files
        .iter()
        .filter(|file| PROJECT_EXTENSIONS.contains(&file.extension()) && !is_sample(file))
        .map(ProjectPath::folder)
        .min_by_key(|folder| folder.len())?;
    let mut config = format!("[suites.{DOTNET}]\nrunner = \"command\"\n");
    if !outermost.is_empty() {
        config += &format!("cwd = {}\n", toml::Value::from(outermost.as_str()));
    }
    config += "command = [\"dotnet\", \"test\", \"--logger\", \"trx\"]\n";
    config += "report = \"**/TestResults/*.trx\"\n";
    Some(Suggestion {
        tool: DOTNET,
        config,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_is_a_table_for_the_outermost_project() {
        let files = ["api/Cart/Cart.csproj".into(), "api/Shop.sln".into()];
        assert_eq!(
            for_dotnet(&files).unwrap().config,
            "[suites.dotnet]\nrunner = \"command\"\ncwd = \"api\"\n\
             command = [\"dotnet\", \"test\", \"--logger\", \"trx\"]\n\
             report = \"**/TestResults/*.trx\"\n"
        );
    }
}
