//! What a command does, by the program that it starts.

use super::{Kind, Obstacle};
use crate::base::types::name_of;

/// Each starts the program that follows its options.
const WRAPPERS: &[&str] = &[
    "!",
    "{",
    "bun x",
    "bundle exec",
    "bunx",
    "c8",
    "coverage run",
    "cross-env",
    "devbox run",
    "do",
    "elif",
    "else",
    "env",
    "exec",
    "go run",
    "go tool",
    "hatch run",
    "if",
    "mise exec",
    "nix develop",
    "npm exec",
    "npx",
    "nyc",
    "pdm run",
    "pipenv run",
    "pipx run",
    "pixi run",
    "pnpm dlx",
    "pnpm exec",
    "poetry run",
    "rye run",
    "then",
    "time",
    "uv run",
    "uv tool run",
    "uvx",
    "xargs",
    "xvfb-run",
    "yarn dlx",
    "yarn exec",
];
/// The options of wrappers and task runners whose value is the next word.
const OPTIONS_WITH_VALUES: &[&str] = &[
    "--config",
    "--cwd",
    "--dir",
    "--directory",
    "--env-file",
    "--extra",
    "--file",
    "--filter",
    "--from",
    "--group",
    "--include",
    "--no-group",
    "--omit",
    "--only-group",
    "--package",
    "--prefix",
    "--project",
    "--python",
    "--rcfile",
    "--reporter",
    "--resolution",
    "--source",
    "--spec",
    "--with",
    "--with-editable",
    "--with-requirements",
    "--workspace",
    "-C",
    "-F",
    "-W",
    "-X",
    "-f",
    "-p",
];

/// A test program, and the runners whose suite has the same tests.
const TESTS: &[(&str, &[&str])] = &[
    ("ava", &["script"]),
    ("bats", &[]),
    ("bun test", &["script"]),
    ("cargo llvm-cov", CARGO),
    ("cargo miri", &[]),
    ("cargo nextest", CARGO),
    ("cargo tarpaulin", CARGO),
    ("cargo test", CARGO),
    ("cross test", CARGO),
    ("ctest", &["ctest"]),
    ("cypress run", &[]),
    ("deno test", &["script"]),
    ("django-admin test", PYTHON),
    ("doctest", &[]),
    ("dotnet test", &["command"]),
    ("go test", &["go"]),
    ("gotestsum", &["go"]),
    ("hatch test", PYTHON),
    ("jasmine", &["script"]),
    ("jest", &["jest"]),
    ("manage.py test", PYTHON),
    ("mocha", &["mocha"]),
    ("phpunit", &["phpunit"]),
    ("playwright test", &["playwright"]),
    ("py.test", PYTHON),
    ("pytest", PYTHON),
    ("rspec", &["rspec"]),
    ("tap", &["script"]),
    ("unittest", PYTHON),
    ("uvu", &["script"]),
    ("vitest", &["vitest"]),
];
const CARGO: &[&str] = &["cargo", "nextest"];
const PYTHON: &[&str] = &["django", "pytest", "unittest"];
const LINTERS: &[&str] = &[
    "actionlint",
    "attw",
    "biome check",
    "biome ci",
    "biome lint",
    "cargo clippy",
    "cargo deny",
    "cargo hack",
    "cargo machete",
    "cargo semver-checks",
    "cargo udeps",
    "check-manifest",
    "codespell",
    "cspell",
    "deno lint",
    "deptry",
    "doc8",
    "eslint",
    "flake8",
    "go mod verify",
    "go vet",
    "golangci-lint",
    "golint",
    "hadolint",
    "interrogate",
    "knip",
    "ktlint",
    "markdownlint",
    "markdownlint-cli2",
    "oxlint",
    "phpcs",
    "pre-commit run",
    "prek run",
    "publint",
    "pycodestyle",
    "pydocstyle",
    "pyflakes",
    "pylint",
    "revive",
    "rubocop",
    "ruff check",
    "shellcheck",
    "standard",
    "standardrb",
    "staticcheck",
    "stylelint",
    "twine check",
    "typos",
    "vulture",
    "xo",
    "yamllint",
];
const TYPE_CHECKERS: &[&str] = &[
    "basedpyright",
    "cargo check",
    "deno check",
    "flow check",
    "mypy",
    "mypy.stubtest",
    "phpstan",
    "psalm",
    "pyrefly",
    "pyright",
    "pytype",
    "svelte-check",
    "tsc",
    "tsd",
    "tsgo",
    "ty check",
    "vue-tsc",
];
/// Each checks with one of `CHECKING_WORDS`, and otherwise rewrites files.
const FORMATTERS: &[&str] = &[
    "biome format",
    "black",
    "cargo fmt",
    "clang-format",
    "deno fmt",
    "dotnet format",
    "dprint",
    "go fmt",
    "go mod tidy",
    "gofmt",
    "gofumpt",
    "goimports",
    "isort",
    "oxfmt",
    "prettier",
    "ruff format",
    "rustfmt",
    "shfmt",
    "taplo fmt",
];
const CHECKING_WORDS: &[&str] = &[
    "--check",
    "--check-only",
    "--diff",
    "--dry-run",
    "--list-different",
    "--verify-no-changes",
    "-c",
    "-d",
    "-diff",
    "-l",
    "check",
];
const REWRITING_WORDS: &[&str] = &[
    "--apply",
    "--fix",
    "--update",
    "--updateSnapshot",
    "--write",
    "--write-changes",
];
const INTERACTIVE_WORDS: &[&str] = &["--ui", "--watch", "--watchAll", "watch"];
const BUILDS: &[&str] = &[
    "build",
    "cargo bench",
    "cargo build",
    "cargo doc",
    "cargo package",
    "cmake",
    "cross build",
    "go build",
    "go generate",
    "hatch build",
    "maturin",
    "mkdocs",
    "poetry build",
    "rollup",
    "sphinx",
    "sphinx-build",
    "tsup",
    "uv build",
    "vite build",
    "webpack",
];
const DEPLOYERS: &[&str] = &[
    "ansible-playbook",
    "aws",
    "az",
    "cdk",
    "changeset",
    "codecov",
    "coveralls",
    "firebase",
    "fly",
    "flyctl",
    "gcloud",
    "gh",
    "gh-pages",
    "goreleaser",
    "gsutil",
    "helm",
    "heroku",
    "kubectl",
    "netlify",
    "np",
    "pulumi",
    "rsync",
    "scp",
    "serverless",
    "ssh",
    "terraform",
    "vercel",
    "wrangler",
];
const DEPLOYING_WORDS: &[&str] = &[
    "deploy", "login", "publish", "push", "release", "ship", "upload",
];
const CHECKER_ENDINGS: &[&str] = &["check", "checker", "lint", "linter"];
const SERVICES: &[&str] = &["docker", "docker-compose", "podman"];
const SET_UP_WORDS: &[&str] = &[
    "add", "ci", "download", "get", "i", "install", "sync", "venv",
];
const CHORES: &[&str] = &[
    ":", ".", "[", "[[", "}", "apt", "apt-get", "brew", "case", "cat", "chmod", "choco",
    "corepack", "coverage", "cp", "curl", "diff", "done", "echo", "esac", "exit", "export",
    "false", "fi", "find", "for", "git", "grep", "ln", "ls", "mkdir", "mv", "pip", "popd",
    "printf", "pwd", "rm", "rustup", "sed", "set", "source", "sudo", "tar", "tee", "test", "touch",
    "true", "unset", "unzip", "wget", "which",
];

pub enum Program {
    Check {
        kind: Kind,
        /// With its subcommand, as in `cargo clippy`.
        tool: &'static str,
        runners: &'static [&'static str],
    },
    Unfit(Obstacle),
    /// It installs, prints or moves files.
    Chore,
    Unknown,
}

/// The command that is left when variables and wrappers are taken off its front.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    while let Some((first, rest)) = words.split_first() {
        let name = program_name(first);
        let is_python = name.starts_with("python") || name == "pypy3";
        let wrapper = WRAPPERS.iter().find(|wrapper| starts(words, wrapper));
        words = match wrapper {
            _ if first.contains('=') => rest,
            Some(wrapper) => without_options(&words[wrapper.split(' ').count()..]),
            None if is_python => without_options(rest),
            None => break,
        };
    }
    words
}

pub fn without_options(mut words: &[String]) -> &[String] {
    while let Some((option, rest)) = words
        .split_first()
        .filter(|(word, _)| word.starts_with('-'))
    {
        words = match OPTIONS_WITH_VALUES.contains(&option.as_str()) {
            true => rest.get(1..).unwrap_or_default(),
            false => rest,
        };
    }
    words
}

/// The words that are neither options nor their values, up to any `--`.
pub fn operands(words: &[String]) -> Vec<&str> {
    let own = words.iter().take_while(|word| *word != "--").count();
    let mut rest = without_options(&words[..own]);
    let mut found = Vec::new();
    while let Some((operand, after)) = rest.split_first() {
        found.push(operand.as_str());
        rest = without_options(after);
    }
    found
}

/// Without its folder, and without the version that `npx` or `go run` may be given.
pub fn program_name(word: &str) -> &str {
    let name = name_of(word);
    let name = name.split(['@', '=']).next().unwrap_or(name);
    match name {
        "pre_commit" => "pre-commit",
        name => name,
    }
}

/// Whether a command starts with a program and its subcommands. A toolchain, as in `cargo +beta`, may come between.
fn starts(words: &[String], phrase: &str) -> bool {
    let Some((program, rest)) = words.split_first() else {
        return false;
    };
    let rest = rest.iter().filter(|word| !word.starts_with('+'));
    let mut own = [program_name(program)]
        .into_iter()
        .chain(rest.map(String::as_str));
    phrase.split(' ').all(|word| own.next() == Some(word))
}

/// `words` are unwrapped.
pub fn identify(words: &[String]) -> Program {
    let among =
        |phrases: &[&'static str]| phrases.iter().copied().find(|phrase| starts(words, phrase));
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let check = |kind, tool, runners| match () {
        () if has(REWRITING_WORDS) => Program::Unfit(Obstacle::Rewrites),
        () if has(INTERACTIVE_WORDS) => Program::Unfit(Obstacle::NeverEnds),
        () => Program::Check {
            kind,
            tool,
            runners,
        },
    };
    if words.is_empty() || words.len() == 2 && has(&["--version", "version", "-V", "-Vv"]) {
        Program::Chore
    } else if let Some((tool, runners)) = TESTS.iter().find(|(tool, _)| starts(words, tool)) {
        check(Kind::Test, tool, runners)
    } else if starts(words, "node") && has(&["--test"]) {
        check(Kind::Test, "node --test", &["node"])
    } else if let Some(tool) = among(FORMATTERS) {
        match has(CHECKING_WORDS) && !has(&["-w"]) {
            true => check(Kind::Lint, tool, &[]),
            false => Program::Unfit(Obstacle::Rewrites),
        }
    } else if let Some(tool) = among(LINTERS).or(among(&["ruff"])) {
        check(Kind::Lint, tool, &[])
    } else if let Some(tool) = among(TYPE_CHECKERS) {
        check(Kind::Types, tool, &[])
    } else if among(BUILDS).is_some() && !has(&["gh-deploy"]) {
        Program::Unfit(Obstacle::Builds)
    } else if among(&["git diff"]).is_some() && has(&["--exit-code", "--quiet"]) {
        Program::Unfit(Obstacle::NeedsACleanTree)
    } else {
        identify_other(words, among(CHORES).is_some() && among(&["git"]).is_none())
    }
}

fn identify_other(words: &[String], is_a_plain_chore: bool) -> Program {
    let program = program_name(&words[0]);
    let operands = operands(&words[1..]);
    let build_tool = match program {
        "mvn" | "mvnw" => Some(("mvn", &["maven"][..])),
        "gradle" | "gradlew" => Some(("gradle", &["gradle"][..])),
        _ => None,
    };
    // A build tool takes many goals. Of another program's operands, the later ones are data.
    let verbs = &operands[..operands
        .len()
        .min(if build_tool.is_some() { 20 } else { 2 })];
    let sends = program == "curl"
        && words
            .iter()
            .any(|word| ["POST", "PUT", "-T", "--upload-file"].contains(&word.as_str()));
    let sets_up = verbs.iter().any(|verb| SET_UP_WORDS.contains(verb));
    if sends {
        Program::Unfit(Obstacle::Deploys)
    } else if is_a_plain_chore {
        Program::Chore
    } else if DEPLOYERS.contains(&program)
        || is_about_deploying(program)
        || verbs.iter().any(|verb| is_about_deploying(name_of(verb)))
    {
        Program::Unfit(Obstacle::Deploys)
    } else if let Some((tool, runners)) = build_tool {
        Program::Check {
            kind: Kind::Test,
            tool,
            runners,
        }
    } else if SERVICES.contains(&program) {
        Program::Unfit(Obstacle::NeedsAService)
    } else if sets_up || program == "git" {
        Program::Chore
    } else {
        Program::Unknown
    }
}

/// The words of a name such as `test:unit`, `check-types` or `publishToMaven`, in lower case.
pub fn name_parts(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let parts = spaced.split(|c: char| !c.is_alphanumeric());
    parts
        .filter(|part| !part.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub fn is_about_deploying(name: &str) -> bool {
    let is_a_verb = |part: &String| {
        DEPLOYING_WORDS.contains(&part.trim_start_matches("pre").trim_start_matches("post"))
    };
    name_parts(name).iter().any(is_a_verb)
}

/// For a task or a script of which nothing else is known.
pub fn kind_by_name(name: &str) -> Option<Kind> {
    let parts = name_parts(name);
    let has = |words: &[&str]| parts.iter().any(|part| words.contains(&part.as_str()));
    if has(&["typecheck", "types", "typing", "mypy", "tsc"]) || has(&["type"]) && has(&["check"]) {
        Some(Kind::Types)
    } else if has(&["test", "tests", "spec", "e2e"]) {
        Some(Kind::Test)
    } else {
        let is_a_checker =
            |part: &String| CHECKER_ENDINGS.iter().any(|ending| part.ends_with(ending));
        (has(&["style", "verify", "vet"]) || parts.iter().any(is_a_checker)).then_some(Kind::Lint)
    }
}
