//! The embedded backend: runs trials on this machine, several at once, with no container engine.
//!
//! Each trial gets a fresh root folder, filled by the WORKDIR, ENV and COPY lines of its task's
//! Dockerfile (`dockerfile`). Programs come from this machine, so RUN lines are skipped with a
//! warning. The agent works in that folder, and then the verifier grades it there (`trial`). Where
//! bubblewrap works, the folder is the trial's `/`, and the tests, the solutions and the store are
//! hidden from the agent (`sandbox`). Without it, nothing is hidden, scripts must find their
//! folders through `TESTLOOP_*` variables, and a model agent runs only if the config allows that.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::agents::Agent;
use super::dockerfile::Image;
use super::sandbox::Sandbox;
use super::{Backend, TrialBatch, trial};
use crate::base::types::{Result, text};
use crate::base::workspace::config::ModelConfig;
use crate::base::workspace::{Workspace, read_text};
use crate::engine::jobs::in_parallel;
use crate::engine::llm::Model;
use crate::loops::optimize::config::{ConfigFile, RolloutConfig};
use crate::loops::optimize::evals::Eval;
use crate::loops::optimize::pack::{SOLUTION, Task, VERIFIER, as_pack_fault};
use crate::loops::optimize::scores::Attempt;

#[derive(Clone)]
pub struct Embedded {
    pub agent: Agent,
    pub argv: Vec<String>,
    pub sandbox: Option<Sandbox>,
    pub images: HashMap<String, Image>,
    pub warnings: Vec<String>,
    /// The model that the `chat` agent is.
    pub chat: Option<Arc<Model>>,
    /// Set where an eval has expectations.
    pub judge: Option<Arc<Model>>,
    /// What tells those two from other models.
    pub model_names: Vec<String>,
    /// Where a contract's script runs.
    pub project_root: PathBuf,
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
        if sandbox.is_none() && agent != Agent::Chat {
            if agent.is_a_coding_client() && !rollout.allow_unisolated {
                let cause = "is not set, and without bubblewrap a model agent would have all of \
                    this user's access";
                return Err(file.bad_key(
                    "rollout.allowUnisolated",
                    cause,
                    "Install bubblewrap, use a Harbor backend, or set it to true.",
                ));
            }
            let warning = "Trials are not isolated, since bubblewrap is missing or not permitted \
                here: the agent could read the tests.";
            warnings.push(warning.to_owned());
        }
        if let Some(program) = argv.first() {
            check_installed(file, agent, program)?;
        }
        let mut model_names = Vec::new();
        let mut connect = |model: Result<ModelConfig>| {
            let model = model?;
            let name = (model.provider, &model.name, &model.base_url, &model.command);
            model_names.push(serde_json::json!(name).to_string());
            Model::new(&model, workspace.root(), &workspace.state_dir()).map(Arc::new)
        };
        let chat = (agent == Agent::Chat).then(|| connect(file.chat_model(workspace)));
        let mut evals = tasks.iter().filter_map(|task| task.eval.as_ref());
        let judge = evals
            .any(Eval::needs_a_judge)
            .then(|| connect(file.model(workspace, "judging the evals' expectations")));
        if agent.is_a_coding_client() && rollout.setup.env.is_empty() {
            warnings.push(
                "`rollout.setup.env` passes no variable, so the agent gets no API key.".to_owned(),
            );
        }
        let mut images = HashMap::new();
        let mut skipped: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for task in tasks {
            check_runnable(task, agent, sandbox.is_some())?;
            let image = Image::of(task)?;
            for kind in &image.skipped {
                skipped.entry(kind).or_default().push(&task.id);
            }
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
            warnings,
            chat: chat.transpose()?,
            judge: judge.transpose()?,
            model_names,
            project_root: workspace.root().to_owned(),
        })
    }

    pub fn use_agent_of(&mut self, rollout: &RolloutConfig) {
        self.agent = Agent::of(rollout);
        self.argv = self.agent.argv(rollout, self.is_isolated());
    }

    pub fn is_isolated(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn run(
        &self,
        backend: &Backend,
        batch: &TrialBatch,
        on_attempt: &mut dyn FnMut(Attempt) -> Result<()>,
    ) -> Result<()> {
        in_parallel(
            batch.tasks,
            backend.rollout.concurrency as usize,
            |(), id| trial::run(self, backend, backend.task(id), batch),
            |attempts| attempts.into_iter().try_for_each(&mut *on_attempt),
        )
    }
}

fn check_installed(file: &ConfigFile, agent: Agent, program: &str) -> Result<()> {
    // Such a path may name a file that exists only in a trial's folder.
    let is_path = agent == Agent::Command && program.contains('/');
    if is_path || which::which_in(program, std::env::var_os("PATH"), &file.folder).is_ok() {
        return Ok(());
    }
    let key = if agent == Agent::Command {
        "rollout.command"
    } else {
        "rollout.agent"
    };
    Err(file.bad_key(
        key,
        &format!("needs `{program}`, which is not on the server's PATH"),
        "Install it, or correct the name.",
    ))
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
    if agent == Agent::Oracle {
        task.require(SOLUTION)?;
    }
    if task.eval.is_some() {
        return Ok(());
    }
    check_script(task, VERIFIER, isolated)?;
    if agent == Agent::Oracle {
        check_script(task, SOLUTION, isolated)?;
    }
    Ok(())
}

pub fn check_script(task: &Task, script: &str, isolated: bool) -> Result<()> {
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
    if isolated {
        return Ok(());
    }
    // Outside the sandbox, a script with one of these paths would use the machine's own folder.
    let fixed_paths = [
        ("/logs/", "TESTLOOP_LOGS_DIR"),
        ("/app/", "TESTLOOP_APP_DIR"),
        (" /tests/", "TESTLOOP_TESTS_DIR"),
    ];
    for (path, variable) in fixed_paths {
        if source.contains(path) && !source.contains(variable) {
            let cause = format!("uses {}, which exists only under bubblewrap", path.trim());
            let fallback = path.trim().trim_end_matches('/');
            let remedy = format!("Install bubblewrap, or write `${{{variable}:-{fallback}}}`.");
            return Err(task.fault(script, &cause, &remedy));
        }
    }
    Ok(())
}
