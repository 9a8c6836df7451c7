use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use super::Client;

/// A project in a temporary folder.
pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
    /// Folders of installed tools that lead the PATH.
    tools: Vec<&'static str>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
            tools: vec!["python/bin"],
        };
        files
            .iter()
            .for_each(|(path, content)| project.write(path, content));
        project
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

    pub fn with_tools(mut self, folder: &'static str) -> Self {
        self.tools.push(folder);
        self
    }

    /// The path of an installed tool.
    pub fn tool(path: &str) -> PathBuf {
        let tool = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("target/tools")
            .join(path);
        assert!(
            tool.exists(),
            "{} is missing: run scripts/install-tools",
            tool.display()
        );
        tool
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

    /// A program started in the project, with the installed tools first on its PATH.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        let tools: String = self
            .tools
            .iter()
            .map(|folder| format!("{}:", Self::tool(folder).display()))
            .collect();
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/programs/bin");
        let path = format!("{tools}{}:{programs}", std::env::var("PATH").unwrap());
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env("PATH", path);
        for inherited in [
            "CARGO_TARGET_DIR",
            "PYTHONDONTWRITEBYTECODE",
            "RUST_BACKTRACE",
            "RUST_TEST_THREADS",
            "VIRTUAL_ENV",
        ] {
            command.env_remove(inherited);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.program(program, arguments).output().unwrap();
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
        } = self.testloop(arguments).output().unwrap();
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
        // A program may stop reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    }

    pub fn serve(&self) -> Client {
        Client::connect(self.testloop(&["serve"]))
    }
}
