use super::*;

fn inventory(files: &[(&str, &str)], suite: &str) -> Inventory {
    let paths: Vec<ProjectPath> = files.iter().map(|(path, _)| (*path).into()).collect();
    let read = |wanted: &str| {
        let (_, text) = files.iter().find(|(path, _)| *path == wanted)?;
        Some((*text).to_owned())
    };
    let suites = [KnownSuite {
        name: suite.to_owned(),
        runner: suite.to_owned(),
        folder: String::new(),
    }];
    Inventory::of(
        &Files {
            paths: &paths,
            read: &read,
        },
        &suites,
    )
}

fn commands(inventory: &Inventory) -> Vec<String> {
    let tasks = inventory.tasks.iter();
    tasks.map(|task| task.command.join(" ")).collect()
}

fn reasons(inventory: &Inventory) -> Vec<(&str, Obstacle)> {
    let left_out = inventory.left_out.iter();
    left_out
        .map(|one| (one.command.as_str(), one.reason))
        .collect()
}

const WORKFLOW: &str = ".github/workflows/ci.yml";

fn workflow(steps: &str) -> String {
    format!("on: [pull_request]\njobs:\n  ci:\n    steps:\n{steps}")
}

#[test]
fn whatever_deploys_is_left_out_however_it_is_reached() {
    let makefile = "TOOL = twine\nlint:\n\truff check\ncheck: lint send\nsend:\n\t$(TOOL) upload dist/*\n\
        verify:\n\tmypy .\n\t./go.sh\n";
    let package = r#"{"scripts": {"lint": "eslint .", "postlint": "npm publish", "test:live": "jest && wrangler deploy"}}"#;
    let steps =
        workflow("    - run: make check\n    - run: npm run lint\n    - run: mvn verify deploy");
    let found = inventory(
        &[
            (WORKFLOW, &steps),
            ("Makefile", makefile),
            ("package.json", package),
            ("go.sh", "git push origin main"),
            (
                "tox.ini",
                "[testenv:lint]\ncommands =\n  flake8\n  uv publish",
            ),
            ("justfile", "test-all:\n  pytest\n  docker push app"),
            (
                "noxfile.py",
                "@nox.session\ndef types(session):\n    session.run('mypy')\n    session.run('gh', 'release')",
            ),
        ],
        "pytest",
    );
    assert_eq!(commands(&found), ["make lint"]);
    for command in [
        "make check",
        "npm run lint",
        "mvn verify deploy",
        "tox -e lint",
        "nox -s types",
        "npm run test:live",
        "make verify",
        "just test-all",
    ] {
        assert!(
            reasons(&found).contains(&(command, Obstacle::Deploys)),
            "{command}"
        );
    }
}

#[test]
fn a_task_that_ci_gives_secrets_or_services_does_not_come_back_from_its_own_file() {
    let jobs = "on: push\njobs:\n  live:\n    env: {KEY: '${{ secrets.KEY }}'}\n    steps: [run: make test-live]\n  \
        db:\n    services: {db: {image: postgres}}\n    steps: [run: make test-db]\n  \
        lint:\n    env: {GH: '${{ secrets.GITHUB_TOKEN }}'}\n    steps: [run: make lint]";
    let makefile = "test-live:\n\t./live\ntest-db:\n\t./db\nlint:\n\tshellcheck a.sh\ntest-api:\n\t./api $(API_TOKEN)";
    let found = inventory(&[(WORKFLOW, jobs), ("Makefile", makefile)], "go");
    assert_eq!(commands(&found), ["make lint"]);
    assert_eq!(
        reasons(&found),
        [
            ("make test-live", Obstacle::NeedsSecrets),
            ("make test-db", Obstacle::NeedsAService),
            ("make test-api", Obstacle::NeedsSecrets)
        ]
    );
}

#[test]
fn tests_are_left_to_the_suite_unless_they_run_in_another_configuration() {
    let steps = workflow(
        "    - run: |\n        rustup update\n        cargo test --locked  # all of them\n        cargo test --no-default-features\n    \
         - run: cargo fmt && cargo +nightly clippy -- -D warnings\n    - run: cargo clippy -- -D warnings\n    \
         - run: test -z \"$(gofmt -l .)\"",
    );
    let found = inventory(&[(WORKFLOW, &steps)], "cargo");
    assert_eq!(
        commands(&found),
        [
            "cargo test --no-default-features",
            "cargo +nightly clippy -- -D warnings",
            "bash -eo pipefail -c test -z \"$(gofmt -l .)\""
        ]
    );
    assert_eq!(reasons(&found), [("cargo fmt", Obstacle::Rewrites)]);
}

#[test]
fn a_matrix_of_tox_environments_gives_a_check_for_each_that_is_no_test() {
    let jobs = "on: pull_request\njobs:\n  t:\n    strategy: {matrix: {env: [py311, py312], include: [env: typing]}}\n    \
        steps: [run: 'uvx tox -e ${{ matrix.env }}']";
    let tox = "[testenv]\ncommands = pytest {posargs:tests}\n[testenv:typing]\ncommands = mypy\n\
        [testenv:style]\ndeps = pre-commit\ncommands = pre-commit run -a\n[testenv:lint]\ncommands = {envpython} -m flake8";
    let found = inventory(
        &[
            (WORKFLOW, jobs),
            ("tox.ini", tox),
            (".pre-commit-config.yaml", "repos: []"),
        ],
        "pytest",
    );
    let mut commands = commands(&found);
    commands.sort();
    assert_eq!(
        commands,
        ["uvx tox -e lint", "uvx tox -e style", "uvx tox -e typing"]
    );
}

#[test]
fn gitlab_jobs_inherit_and_bring_their_filters() {
    let pipeline = ".py: {script: [cd api, mypy .]}\ntypes: {extends: .py, rules: [changes: ['api/**/*']], allow_failure: true}\n\
        pages: {stage: deploy, script: make check}";
    let found = inventory(&[(".gitlab-ci.yml", pipeline), ("api/a.py", "")], "pytest");
    let [task] = &found.tasks[..] else {
        panic!("{found:?}")
    };
    assert_eq!((task.folder.as_str(), task.is_advisory), ("api", true));
    assert_eq!(task.filters.first().unwrap().globs, ["api/**/*"]);
    assert_eq!(reasons(&found), [("make check", Obstacle::InADeployingJob)]);
}

#[test]
fn tasks_that_call_each_other_end_and_a_broken_workflow_is_named() {
    let found = inventory(
        &[
            (
                "Makefile",
                "A = $(A)$(A)\nlint: a\n\truff check $(A)\na: lint",
            ),
            (WORKFLOW, "on: ["),
        ],
        "go",
    );
    assert_eq!(commands(&found), ["make lint"]);
    assert_eq!(found.left_out[0].reason, Obstacle::Unreadable);
}

#[test]
fn an_unknown_program_is_a_check_by_its_job_and_each_target_stands_alone() {
    let jobs = "on: push\njobs:\n  lint:\n    steps: [run: ./bin/setup, run: ./bin/words]\n  \
        test:\n    steps: [run: ./bin/seed, run: make tidy vet, run: pytest -m slow, run: pytest -m 'not slow']";
    let found = inventory(
        &[
            (WORKFLOW, jobs),
            ("Makefile", "tidy:\n\tgo mod tidy\nvet:\n\tgo vet"),
        ],
        "pytest",
    );
    assert_eq!(
        commands(&found),
        ["./bin/words", "make vet", "pytest -m slow"]
    );
}

#[test]
fn a_secret_for_every_step_bars_tests_and_no_linter() {
    let jobs = "on: push\nenv: {KEY: '${{ secrets.KEY }}'}\njobs:\n  ci:\n    \
        steps: [run: nix-shell --run 'ruff check', run: bats live, run: mypy --key $KEY]";
    let found = inventory(&[(WORKFLOW, jobs)], "pytest");
    assert_eq!(commands(&found), ["nix-shell --run ruff check"]);
    assert_eq!(reasons(&found)[0], ("bats live", Obstacle::NeedsSecrets));
    assert_eq!(reasons(&found)[1].1, Obstacle::NeedsSecrets);
}

#[test]
fn a_step_that_a_matrix_repeats_is_left_out_once() {
    let jobs = "on: push\njobs:\n  b:\n    strategy: {matrix: {t: [a, b, c]}}\n    \
        steps: [run: 'cargo build --target ${{ matrix.t }}']";
    assert_eq!(inventory(&[(WORKFLOW, jobs)], "cargo").left_out.len(), 1);
}

#[test]
fn a_lint_script_of_shell_tools_is_a_check_if_it_compares() {
    let steps = workflow("    - run: sh lint.sh\n    - run: sh style.sh");
    let files = [
        (WORKFLOW, &steps[..]),
        ("lint.sh", "# It's for later.\n! grep TODO *.py"),
        ("style.sh", "echo none yet"),
    ];
    assert_eq!(commands(&inventory(&files, "pytest")), ["sh lint.sh"]);
}

#[test]
fn a_task_that_runs_a_download_is_left_out() {
    let makefile = "TOOL = $(shell go env GOPATH)/ruff\nlint: $(TOOL)\n\t$(TOOL) check\n$(TOOL):\n\tcurl -sfL https://example.com/get | sh -s\n";
    let found = inventory(&[("Makefile", makefile)], "go");
    assert_eq!(commands(&found), [""; 0]);
    assert!(reasons(&found).contains(&("make lint", Obstacle::RunsADownload)));
}
