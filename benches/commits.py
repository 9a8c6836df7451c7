"""Runs `testloop check` on each of a repository's newest commits, and prints every finding.

Arguments: a repository to clone, a revision, and how many commits to go back from it.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter

from harness import BINARY, ENVIRONMENT

repository, newest, count = sys.argv[1:]
verdicts: Counter[str] = Counter()
with tempfile.TemporaryDirectory() as root:

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=root, text=True)

    git("clone", "--quiet", repository, ".")
    for commit in git("rev-list", "--first-parent", f"--max-count={count}", newest).split():
        git("checkout", "--quiet", "--force", commit)
        command = [BINARY, "check", "--base", "HEAD^", "--json"]
        reply = json.loads(
            subprocess.run(command, cwd=root, env=ENVIRONMENT, capture_output=True).stdout
        )
        verdict = reply.get("verdict", "refused")
        verdicts[verdict] += 1
        if verdict != "green":
            print(
                f"{commit[:10]} {verdict}: {git('log', '-1', '--format=%s').strip()}",
                reply.get("error", ""),
            )
        for finding in reply.get("findings", []):
            print(
                f"  {finding['rule']} {finding['case']} {finding['path']}: {finding['message']}",
                flush=True,
            )
print(dict(verdicts))
