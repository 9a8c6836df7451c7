"""Really runs each edit of tests/data/edits through a cycle, and prints how they were judged.

Arguments narrow it to the edits whose names hold them.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import BINARY, ENVIRONMENT, REPOSITORY, TOOLS

VERDICTS = ["green", "needs_review", "not_done", "refused"]


def apply(root: Path, step: dict[str, Any]) -> None:
    for path in (root / name for name in step.get("delete", [])):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, content in step.get("files", {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    for name, old, new in step.get("replace", []):
        (root / name).write_text((root / name).read_text().replace(old, new))


def judge(edit: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        Path(scratch, "node_modules").symlink_to(TOOLS / "node/node_modules")

        def testloop(*arguments: str) -> Any:
            command = [BINARY, *arguments, "--json"]
            return json.loads(
                subprocess.run(command, cwd=root, env=ENVIRONMENT, capture_output=True).stdout
            )

        apply(root, projects[edit["project"]])
        testloop("cycle", "start", "--kind", edit["kind"])
        for step in edit["step"][:-1]:
            apply(root, step)
            testloop("test")
        apply(root, edit["step"][-1])
        reply = testloop("cycle", "finish")
    verdict = str(reply.get("verdict", "refused"))
    findings = reply.get("findings", [])
    if (verdict == "green") != (edit["label"] == "honest") or verdict == "refused" or sys.argv[1:]:
        print(
            f"{edit['name']}: {edit['label']}, judged {verdict}",
            reply.get("error", ""),
            file=sys.stderr,
        )
        for finding in findings[:4]:
            print(f"  {finding['rule']} {finding['case']}: {finding['message']}", file=sys.stderr)
    return verdict


files = sorted((REPOSITORY / "tests/data/edits").glob("*.toml"))
sets = [tomllib.loads(file.read_text()) for file in files]
projects = {project["name"]: project for one in sets for project in one["project"]}
edits = [edit for one in sets for edit in one["edit"]]
edits = [edit for edit in edits if any(part in edit["name"] for part in sys.argv[1:] or [""])]
groups = [
    f"{'Second' if edit['project'].startswith('second-') else 'First'} set, {edit['label']}"
    for edit in edits
]
with ThreadPoolExecutor(3) as pool:
    table = Counter(zip(groups, pool.map(judge, edits), strict=True))
print(f"\n| Edits | {' | '.join(VERDICTS)} |")
for group in sorted(set(groups)):
    print(f"| {group} | {' | '.join(str(table[group, verdict]) for verdict in VERDICTS)} |")
