"""Runs the projects of projects.toml with the real runners, and saves what testloop would parse."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[2]
TOOLS = Path(os.environ.get("TOOLS", REPOSITORY / "target/tools"))
RUNNERS = REPOSITORY / "src/engine/runners"
JS = shlex.quote(str(RUNNERS / "javascript/reporters"))

COMMANDS = {
    "pytest": "python -m pytest -p testloop_pytest --continue-on-collection-errors --tb=short",
    "unittest": "python -m testloop_unittest",
    "vitest": f"vitest --run --includeTaskLocation --reporter={JS}/vitest-reporter.mjs",
    "jest": f"jest --ci --runInBand --testLocationInResults --reporters={JS}/jest-reporter.cjs",
    "node": f"node --test --require={JS}/node-preload.cjs --test-reporter={JS}/node-reporter.cjs",
    "command-ava": "ava --tap --serial",
    "command-tap": "tap --reporter=tap --jobs=1 --disable-coverage --allow-empty-coverage",
    "command-tape": "npm test",
    "command-node": "node --test --test-reporter=tap",
    "command-vitest": "vitest run --reporter=tap --no-file-parallelism",
    "go-old": "/usr/lib/go-1.19/bin/go test ./... -json -count=1 -timeout=0",
    "cargo": "cargo test --no-fail-fast --message-format=json-render-diagnostics"
    " -- --test-threads=1",
    "nextest": "cargo nextest run --no-fail-fast --message-format=libtest-json --test-threads=1"
    " --success-output=immediate --failure-output=never --status-level=pass",
    "go": "go test ./... -json -count=1 -timeout=0",
    "maven": "mvn test --batch-mode --fail-at-end -Dmaven.test.failure.ignore=true"
    " -DtrimStackTrace=false",
    "gradle": "gradle test --console=plain --no-daemon --continue --init-script "
    + shlex.quote(str(RUNNERS / "jvm/gradle/testloop.init.gradle")),
}


def environment(runner: str, root: Path, files: list[str]) -> dict[str, str]:
    control = json.dumps(
        {
            "root": str(root),
            "folder": str(root),
            "events": str(root.parent / "events"),
            "original_root": None,
            "keyword": None,
            "files": files,
            **{key: [] for key in ["paths", "ids", "load_only", "order", "nested"]},
            **{key: False for key in ["narrow", "serial", "list", "fail_fast", "update_snapshots"]},
        }
    )
    if runner in ["pytest", "unittest", "gradle"]:
        (root.parent / "control").write_text(control)
        control = str(root.parent / "control")
    folders = [TOOLS / name for name in ["python/bin", "programs/bin", "node/node_modules/.bin"]]
    folders = [root / "node_modules/.bin", *folders, TOOLS / "gradle/bin"]
    return os.environ | {
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "TESTLOOP_CONTROL": control,
        "PYTHONPATH": str(RUNNERS / "python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "CARGO_TARGET_DIR": str(root / "target"),
        "CARGO_TERM_COLOR": "never",
        "NEXTEST_EXPERIMENTAL_LIBTEST_JSON": "1",
        "RUST_BACKTRACE": "0",
        "CGO_ENABLED": "0",
    }


def transcript(runner: str, root: Path, output: str) -> str:
    events = root.parent / "events"
    if runner == "gradle":
        return f"{output}\n==> events\n{events.read_text()}"
    for report in sorted(root.glob("*/target/surefire-reports/TEST-*.xml")):
        # The properties describe the machine.
        text = re.sub(r"(?s)<properties>.*?</properties>", "", report.read_text())
        output += f"\n==> {report.relative_to(root)}\n{text}"
    return events.read_text() if events.exists() else output


def files_of(name: str, projects: dict[str, dict[str, str]]) -> dict[str, str]:
    files = dict(projects[name])
    base = files.pop("extends", None)
    return files_of(base, projects) | files if base else files


def record(name: str, files: dict[str, str], root: Path) -> None:
    runner = name.split("-")[0]
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text)
    if "vitest" in name:
        (root.parent / "node_modules").symlink_to(TOOLS / "node/node_modules")
    elif runner == "command":
        (root / "node_modules").symlink_to(TOOLS / "tap/node_modules")
    finished = subprocess.run(
        shlex.split(COMMANDS.get(name) or COMMANDS[runner]),
        cwd=root,
        env=environment(runner, root, list(files)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        check=False,
    )
    text = transcript(runner, root, finished.stdout)
    stand_ins = {root: "/project", TOOLS: "/tools", REPOSITORY: "/testloop", Path.home(): "/home"}
    for path, stand_in in stand_ins.items():
        text = text.replace(str(path), stand_in)
    (HERE / f"{name}.txt").write_text(f"exit status {finished.returncode}\n{text}")


def main() -> None:
    projects = tomllib.loads((HERE / "projects.toml").read_text())
    for name in sys.argv[1:] or projects.keys() - {"jvm-sources"}:
        with tempfile.TemporaryDirectory() as folder:
            record(name, files_of(name, projects), Path(folder).resolve() / "project")


if __name__ == "__main__":
    main()
