use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use nix::sys::signal::{SigHandler, Signal, signal};
use tempfile::TempDir;

use super::{Client, Tool, output_of, tools, wait_for_output};

/// A project in a temporary folder.
pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
    tools: Vec<Tool>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
            tools: Vec::new(),
        };
        files
            .iter()
            .for_each(|(path, content)| project.write(path, content));
        project
    }

    #[track_caller]
    pub fn needing(tool: Tool, files: &[(&str, &str)]) -> Self {
        Self::new(files).with_tool(tool)
    }

    #[track_caller]
    pub fn pytest(files: &[(&str, &str)]) -> Self {
        Self::needing(Tool::Pytest, files)
    }

    /// Gives it an environment with Python 3.12 or later, which has the packages of `Tool::Pytest`.
    #[track_caller]
    pub fn with_new_python(self) -> Self {
        let project = self.with_tool(Tool::Pytest);
        std::os::unix::fs::symlink(tools::installed("python-3.12"), project.path(".venv")).unwrap();
        project
    }

    /// With Node, and a `node_modules` that holds the packages of scripts/package.json.
    #[track_caller]
    pub fn javascript(files: &[(&str, &str)]) -> Self {
        let project = Self::needing(Tool::Node, files);
        project.link_packages("node");
        project
    }

    /// Gives it the `node_modules` of an installed tool.
    #[track_caller]
    pub fn link_packages(&self, tool: &str) {
        let packages = tools::installed(tool).join("node_modules");
        std::os::unix::fs::symlink(packages, self.path("node_modules")).unwrap();
    }

    /// One suite, `sh`, which runs a script. The script's `report CASES` writes a JUnit report.
    pub fn scripted(script: &str) -> Self {
        let script = format!(
            "report() {{ echo \"<testsuite>$1</testsuite>\" > \"$TESTLOOP_REPORT\"; }}\n{script}"
        );
        Self::new(&[
            (
                "testloop.toml",
                "[suites.sh]\nrunner = 'command'\ncommand = ['sh', 'test.sh']\n",
            ),
            ("test.sh", &script),
        ])
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Puts a tool on the PATH. The test must be marked `#[ignore = "needs ..."]`.
    #[track_caller]
    pub fn with_tool(mut self, tool: Tool) -> Self {
        tool.require();
        self.tools.push(tool);
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let content = self.read(path);
        assert!(content.contains(from), "{path} does not hold {from}");
        self.write(path, &content.replace(from, to));
    }

    pub fn append(&self, path: &str, more: &str) {
        self.write(path, &(self.read(path) + more));
    }

    /// A program started in the project, with the declared tools on its PATH.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env("PATH", tools::search_path(&self.tools));
        for inherited in [
            "CARGO_TARGET_DIR",
            "GITHUB_ACTIONS",
            "GITLAB_CI",
            "PYTHONDONTWRITEBYTECODE",
            "RUST_BACKTRACE",
            "RUST_TEST_THREADS",
            "TESTLOOP_BWRAP",
            "TESTLOOP_LOG",
            "VIRTUAL_ENV",
        ] {
            command.env_remove(inherited);
        }
        // These come with the MCP SDK, and would take a third of each start of pytest.
        command.env("PYTEST_ADDOPTS", "-p no:anyio -p no:platformdirs");
        command.envs(self.env.iter().cloned());
        restore_default_signals(&mut command);
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = output_of(&mut self.program(program, arguments));
        assert!(
            output.status.success(),
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Commits everything, making a repository first if there is none.
    pub fn commit(&self) {
        let git = "git init -q -b main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm step";
        self.run("sh", &["-c", git]);
    }

    pub fn testloop(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_testloop"), arguments)
    }

    /// The exit code, and standard output followed by standard error.
    pub fn cli(&self, arguments: &[&str]) -> (i32, String) {
        let Output {
            status,
            stdout,
            stderr,
        } = output_of(&mut self.testloop(arguments));
        (
            status.code().unwrap(),
            String::from_utf8([stdout, stderr].concat()).unwrap(),
        )
    }

    /// The CLI's standard output, with some standard input.
    pub fn feed(&self, arguments: &[&str], input: &str) -> String {
        let mut command = self.testloop(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.to_owned();
        // A program may stop reading, so the write may block or fail.
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        String::from_utf8(wait_for_output(child).stdout).unwrap()
    }

    pub fn serve(&self) -> Client {
        Client::connect(self.testloop(&["serve"]))
    }
}

/// A child inherits ignored signals: `nohup` ignores HUP, and a shell's background job INT and QUIT.
fn restore_default_signals(command: &mut Command) {
    let restore = || {
        for ignored in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
            // SAFETY: the default disposition runs no code of ours.
            unsafe { signal(ignored, SigHandler::SigDfl) }?;
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec, and nothing here allocates.
    unsafe { command.pre_exec(restore) };
}
