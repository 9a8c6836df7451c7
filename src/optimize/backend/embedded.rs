//! Runs trials on this machine, several at once, each in a fresh folder.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::agents::Agent;
use super::dockerfile::Image;
use super::sandbox::Sandbox;
use super::{Backend, Order, trial};
use crate::jobs::in_parallel;
use crate::model::{Result, text};
use crate::optimize::config::ConfigFile;
use crate::optimize::pack::{SOLUTION, Task, VERIFIER, as_pack_fault};
use crate::optimize::scores::Attempt;
use crate::workspace::{Workspace, read_text};

pub struct Embedded {
    pub agent: Agent,
    pub argv: Vec<String>,
    pub sandbox: Option<Sandbox>,
    pub images: HashMap<String, Image>,
    pub config_folder: PathBuf,
    pub warnings: Vec<String>,
}

impl Embedded {
    pub fn new(
        workspace: &Workspace,
        file: &ConfigFile,
        tasks: &[Task],
        mut hidden: Vec<PathBuf>,
    ) -> Result<Self> {
        let rollout = &file.config.rollout;
        let agent = Agent::of(rollout);
        // The repository's history holds the tests too.
        hidden.extend([workspace.state_dir(), workspace.root().join(".git")]);
        let sandbox = Sandbox::find(needed_on_host(workspace, file), hidden);
        let argv = agent.argv(rollout, sandbox.is_some());
        let mut warnings = Vec::new();
        if sandbox.is_none() {
            if agent.uses_a_model() && !rollout.allow_unisolated {
                let cause = "is not set, and without bubblewrap a model agent would have all of this user's access";
                return Err(file.bad_key(
                    "rollout.allowUnisolated",
                    cause,
                    "Install bubblewrap, use a Harbor backend, or set it to true.",
                ));
            }
            warnings.push("Trials are not isolated, since bubblewrap is missing or not permitted here: the agent could read the tests.".to_owned());
        }
        if which::which_in(&argv[0], std::env::var_os("PATH"), &file.folder).is_err()
            && !(agent == Agent::Command && argv[0].contains('/'))
        {
            let key = if agent == Agent::Command {
                "rollout.command"
            } else {
                "rollout.agent"
            };
            return Err(file.bad_key(
                key,
                &format!("needs `{}`, which is not on the server's PATH", argv[0]),
                "Install it, or correct the name.",
            ));
        }
        if agent.uses_a_model() && rollout.setup.env.is_empty() {
            warnings.push(
                "`rollout.setup.env` passes no variable, so the agent gets no API key.".to_owned(),
            );
        }
        let mut images = HashMap::new();
        let mut skipped: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for task in tasks {
            check_runnable(task, agent, sandbox.is_some())?;
            let image = Image::of(task)?;
            image
                .skipped
                .iter()
                .for_each(|kind| skipped.entry(kind).or_default().push(&task.id));
            images.insert(task.id.clone(), image);
        }
        for (kind, mut ids) in skipped {
            ids.dedup();
            warnings.push(format!(
                "{kind} lines are not carried out ({}): trials use this machine's programs.",
                text::some_of(&ids, 3)
            ));
        }
        Ok(Self {
            agent,
            argv,
            sandbox,
            images,
            config_folder: file.folder.clone(),
            warnings,
        })
    }

    pub fn is_isolated(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn run(
        &self,
        backend: &Backend,
        order: &Order,
        take: &mut dyn FnMut(Attempt) -> Result<()>,
    ) -> Result<()> {
        in_parallel(
            order.tasks,
            backend.rollout.concurrency as usize,
            |(), id| trial::run(self, backend, backend.task(id), order),
            |attempts| attempts.into_iter().try_for_each(&mut *take),
        )
    }
}

/// The project, and the folders that the agent's program may be in.
fn needed_on_host(workspace: &Workspace, file: &ConfigFile) -> Vec<PathBuf> {
    let words = file
        .config
        .rollout
        .command
        .iter()
        .flat_map(|argument| argument.split([' ', '"', '\'', '=', ';']));
    let named = words
        .map(Path::new)
        .filter(|path| path.is_absolute() && path.exists());
    let named = named
        .flat_map(|path| [path, path.parent().unwrap_or(path)])
        .map(Path::to_owned);
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A program in bin/ usually needs its siblings, such as lib/.
    let programs = std::env::split_paths(&search_path)
        .flat_map(|folder| [folder.parent().map(Path::to_owned), Some(folder)])
        .flatten();
    named
        .chain(programs)
        .chain([workspace.root().to_owned()])
        .collect()
}

fn check_runnable(task: &Task, agent: Agent, isolated: bool) -> Result<()> {
    if !task.settings.steps.is_empty() {
        return Err(task.fault(
            "task.toml",
            "has `steps`, which the embedded backend does not run",
            "Use a Harbor backend.",
        ));
    }
    let mut scripts = vec![VERIFIER];
    if agent == Agent::Oracle {
        task.require(SOLUTION)?;
        scripts.push(SOLUTION);
    }
    for script in scripts {
        let name = format!("{}/{script}", task.name);
        let source = read_text(&task.folder.join(script), &name).map_err(as_pack_fault)?;
        if std::fs::read(task.folder.join(script))
            .is_ok_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"))
        {
            return Err(task.fault(
                script,
                "has Windows line endings, which a shell cannot run",
                "Save it with LF line endings.",
            ));
        }
        // Such a script would write to the machine's own folder of that name.
        let fixed_paths = [
            ("/logs/", "TESTLOOP_LOGS_DIR"),
            ("/app/", "TESTLOOP_APP_DIR"),
            (" /tests/", "TESTLOOP_TESTS_DIR"),
        ];
        let unmet = fixed_paths
            .iter()
            .find(|(path, variable)| source.contains(path) && !source.contains(variable));
        if let Some((path, variable)) = unmet.filter(|_| !isolated) {
            let cause = format!("uses {}, which exists only under bubblewrap", path.trim());
            let fallback = path.trim().trim_end_matches('/');
            return Err(task.fault(
                script,
                &cause,
                &format!("Install bubblewrap, or write `${{{variable}:-{fallback}}}`."),
            ));
        }
    }
    Ok(())
}
