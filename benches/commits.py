"""Runs `testloop check` on each of a repository's newest commits, and prints what it finds.

Arguments: a repository to clone, a revision, and how many commits to go back from it. The proof's
cost is given in bare runs of the suite, for which a fourth argument is the command.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter

from harness import BINARY, ENVIRONMENT

repository, newest, count, bare_command = sys.argv[1:]
# The seconds of the proof and of the bare suite, and whether any statement changed.
costs: list[tuple[float, float, bool]] = []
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
        proof = reply.get("proof", {})
        for survivor in proof.get("survivors", []):
            print(
                f"{commit[:10]} survivor {survivor['path']}:{survivor['line']}: {survivor['test']}"
            )
            print(survivor["diff"], flush=True)
        for gap in proof.get("not_checked", []):
            print(f"{commit[:10]} not checked: {gap}")
        start = time.perf_counter()
        subprocess.run(bare_command, shell=True, cwd=root, env=ENVIRONMENT, capture_output=True)
        bare = time.perf_counter() - start
        costs.append((proof.get("seconds", 0), bare, proof.get("statements", 0) > 0))
print(dict(verdicts), f"longest proof {max(seconds for seconds, _, _ in costs)} s")
for title, chosen in [("all", costs), ("that change code", [cost for cost in costs if cost[2]])]:
    ratio = statistics.median(seconds / bare for seconds, bare, _ in chosen)
    print(f"{len(chosen)} commits, {title}: the median proof takes {ratio:.2f} runs of the suite")
