//! `testloop install` and `uninstall`: they register the server and the hooks with clients and copy the
//! skills, or undo that.

mod files;
mod plan;
mod reply;
mod skill_copies;

use std::collections::BTreeSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clients::{Client, Registration, Scope, folder_in};
use super::program::{Program, data_folder};
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};
use files::Files;
use plan::Plan;
use skill_copies::{RECORD_FILE, SKILL_FILE};

pub fn install_tool() -> Tool {
    Tool {
        name: "install",
        description: "Give a client the server, the hooks and the skills.",
        availability: Availability::CliOnly,
        effect: Effect::Edits,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["install"],
        positional: &["client"],
        waits: false,
        paged: &[],
        operation: operation(install),
    }
}

pub fn uninstall_tool() -> Tool {
    Tool {
        name: "uninstall",
        description: "Undo an install.",
        availability: Availability::CliOnly,
        effect: Effect::Edits,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["uninstall"],
        positional: &["client"],
        waits: false,
        paged: &[],
        operation: operation(uninstall),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Install {
    /// Default: those whose files the project has, else those that you have used.
    client: Option<Client>,
    /// For all your projects, in your home folder.
    #[serde(default)]
    user: bool,
    /// Leave the hooks out, or take them out.
    #[serde(default)]
    no_hooks: bool,
    /// Let the client call testloop's tools without asking. They run the project's tests and commands as
    /// you, outside the client's sandbox.
    #[serde(default)]
    approve_tools: bool,
    /// Say what would change.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Uninstall {
    /// Default: all that have testloop.
    client: Option<Client>,
    /// Undo `install --user`.
    #[serde(default)]
    user: bool,
    /// Say what would change.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
struct Installed {
    /// The first of `clients`.
    client: Client,
    clients: Vec<Client>,
    uninstall: bool,
    dry_run: bool,
    hooks: bool,
    approve_tools: bool,
    /// Where the binary is copied to, since it was started from a cache.
    program_copy: Option<String>,
    written: Vec<String>,
    removed: Vec<String>,
    /// Skills that are not as testloop wrote them, and were left alone.
    kept: Vec<String>,
    /// The change to the clients' settings.
    diff: String,
}

fn install(call: &Call, arguments: Install) -> Result<Installed> {
    let home = folder_in("HOME");
    let mut plan = plan_for(call.workspace, arguments.user, home.as_deref())?;
    let clients = match arguments.client {
        Some(client) => vec![client],
        None => clients_in_use(&plan, home.as_deref())?,
    };
    let program = Program::of_this_process(plan.scope)?;
    let registration = Registration {
        program: &program.command,
        has_hooks: !arguments.no_hooks,
        approves_tools: arguments.approve_tools,
        variables: passed_variables(call.workspace),
    };
    for client in &clients {
        plan.add(*client, &registration)?;
    }
    if !arguments.dry_run {
        program.put_in_place()?;
    }
    Ok(Installed {
        hooks: registration.has_hooks,
        approve_tools: registration.approves_tools,
        program_copy: program.copy_of.is_some().then(|| program.command.clone()),
        ..carry_out(plan, clients, false, arguments.dry_run)?
    })
}

fn uninstall(call: &Call, arguments: Uninstall) -> Result<Installed> {
    let home = folder_in("HOME");
    let mut plan = plan_for(call.workspace, arguments.user, home.as_deref())?;
    let clients = match arguments.client {
        Some(client) => vec![client],
        None => plan.installed_clients()?,
    };
    if clients.is_empty() {
        return Err(no_client(
            "none has testloop here (--user looks in the home folder)",
        ));
    }
    for client in &clients {
        plan.remove(*client)?;
    }
    carry_out(plan, clients, true, arguments.dry_run)
}

fn plan_for<'a>(
    workspace: &'a Workspace,
    for_user: bool,
    home: Option<&'a Path>,
) -> Result<Plan<'a>> {
    let (scope, state_dir) = match home.zip(data_folder()) {
        _ if !for_user => (Scope::Project(workspace.root()), workspace.state_dir()),
        Some((home, data)) => (Scope::User(home), data.join("state")),
        None => {
            let cause = "`--user` needs a home folder, and HOME names none";
            return Err(Problem::new(
                ProblemCode::BadArgument,
                cause,
                "Set HOME, or leave the flag out.",
            ));
        }
    };
    Ok(Plan {
        scope,
        files: Files::new(scope.folder(), state_dir),
        kept: BTreeSet::new(),
    })
}

/// Files that several clients read tell less than those of one, and the user's own folders least.
fn clients_in_use(plan: &Plan, home: Option<&Path>) -> Result<Vec<Client>> {
    let used_in = |scope| {
        Vec::from_iter(
            Client::ALL
                .into_iter()
                .filter(|client| client.is_used_in(scope)),
        )
    };
    let installed = plan.installed_clients()?;
    let mut clients = used_in(plan.scope);
    // An install for VS Code writes Copilot CLI's hooks.
    clients.retain(|client| *client != Client::Copilot || !installed.contains(&Client::VsCode));
    clients.extend(installed);
    if let Scope::Project(root) = plan.scope {
        if clients.is_empty() {
            let shared = [
                (".mcp.json", Client::ClaudeCode),
                ("AGENTS.md", Client::Codex),
            ];
            clients.extend(
                shared
                    .into_iter()
                    .filter(|(file, _)| root.join(file).exists())
                    .map(|(_, client)| client),
            );
        }
        if clients.is_empty() {
            clients.extend(home.map(Scope::User).map(used_in).unwrap_or_default());
        }
    }
    clients.sort();
    clients.dedup();
    match clients.is_empty() {
        true => Err(no_client("no client's files were found")),
        false => Ok(clients),
    }
}

fn no_client(cause: &str) -> Problem {
    let names = Client::ALL.map(Client::as_str).join(", ");
    Problem::bad_argument(
        "client",
        format!("is missing, and {cause}"),
        format!("Name one of: {names}."),
    )
}

/// Those that testloop.toml has passed on to tests, checks and its model. A broken file has none.
fn passed_variables(workspace: &Workspace) -> BTreeSet<String> {
    let config = Config::load(workspace).unwrap_or_default();
    let of_suites = config.suites.into_values().flat_map(|suite| suite.pass_env);
    let of_checks = config.checks.into_values().flat_map(|check| check.pass_env);
    let of_model = config
        .model
        .into_iter()
        .flat_map(|model| model.pass_env.into_iter().chain(model.api_key_env));
    of_suites.chain(of_checks).chain(of_model).collect()
}

fn carry_out(
    plan: Plan,
    clients: Vec<Client>,
    uninstall: bool,
    dry_run: bool,
) -> Result<Installed> {
    let mut result = Installed {
        client: clients[0],
        clients,
        uninstall,
        dry_run,
        hooks: false,
        approve_tools: false,
        program_copy: None,
        written: Vec::new(),
        removed: Vec::new(),
        kept: plan.kept.iter().map(|path| plan.name_of(path)).collect(),
        diff: String::new(),
    };
    for (path, before, after) in plan.files.changes()? {
        if !path.ends_with(SKILL_FILE) && !path.ends_with(RECORD_FILE) {
            let [before, after] = [&before, after].map(|text| text.as_deref().unwrap_or_default());
            let name = plan.name_of(path);
            let diff = similar::TextDiff::from_lines(before, after);
            result.diff += &diff
                .unified_diff()
                .context_radius(0)
                .header(&name, &name)
                .to_string();
        }
        let list = if after.is_some() {
            &mut result.written
        } else {
            &mut result.removed
        };
        list.push(plan.name_of(path));
    }
    if !dry_run {
        // While a client's settings hold testloop's entries, the record must say so. Otherwise the
        // install after an interrupted one would take those entries for the user's own.
        plan.files.write(|path| match () {
            () if path.ends_with(SKILL_FILE) => 1,
            () if path.ends_with(RECORD_FILE) => 2,
            () if uninstall => 0,
            () => 3,
        })?;
    }
    Ok(result)
}
