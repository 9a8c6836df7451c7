"""Markup in a project's names and output stays text in the report, as Chromium parses it."""

import json
import shutil

from browser import chromium
from sandbox import REPOSITORY


def markup(place):
    return f"'\"></pre><img src=x onerror=alert(1)><script>{place}</script>"


PLACES = {
    "changes": ["cycle_goal", "test_name"],
    "history": ["test_name"],
    "runs": ["test_name", "test_message"],
    "gates": ["check_output"],
    "scenarios": ["user_turn", "agent_turn"],
    "optimizations": ["step_title", "skill_line"],
    "sessions": ["session_goal", "event_summary"],
}
TEST = f"""import pytest

@pytest.mark.parametrize("n", [1], ids=[{markup("test_name")!r}])
def test_a(n):
    raise ValueError({markup("test_message")!r})
"""
SCENARIO = {
    "goal": "Greets",
    "target": {"command": ["cat", "answer.txt"]},
    "inputs": [{"id": "hello", "input": markup("user_turn")}],
    "contracts": [{"type": "must", "regex": "Hello"}],
}
FILES = {
    ".gitignore": "__pycache__/\n",
    ".testloop/scenarios/greet/scenario.yaml": json.dumps(SCENARIO),
    "answer.txt": markup("agent_turn"),
    "check.txt": markup("check_output"),
    "test_a.py": TEST,
    "testloop.toml": 'checks.noisy.command = ["sh", "-c", "cat check.txt; exit 1"]\n',
}


def play_every_loop(sandbox):
    shutil.copytree(REPOSITORY / "examples/skill-slugs", sandbox.project, dirs_exist_ok=True)
    sandbox.write(FILES)
    sandbox.commit()
    testloop = sandbox.testloop
    testloop("session", "start", "--goal", markup("session_goal"))
    testloop("session", "log", "--type", "finding", "--summary", markup("event_summary"))
    testloop("session", "stop")
    testloop("cycle", "start", "--goal", markup("cycle_goal"))
    testloop("cycle", "finish", status=1)
    testloop("gates", "--stage", "full", status=1)
    testloop("scenario", "publish")
    testloop("scenario", "run", status=1)
    testloop("optimize", "init")
    testloop("optimize", "rollout", "selection")
    testloop("optimize", "step", "The seed")
    skill = sandbox.project / "skills/slugs/SKILL.md"
    skill.write_text(skill.read_text().replace("Lowercase it.", markup("skill_line")))
    testloop("optimize", "rollout", "selection", status=1)
    testloop("optimize", "step", markup("step_title"))


def test_markup_stays_text(sandbox):
    play_every_loop(sandbox)
    report = sandbox.folder / "report.html"
    sandbox.testloop("report", "--output", report)
    with chromium(sandbox) as page:
        page.open(report)
        assert (page.requests(), page.complaints()) == ([report.as_uri()], [])
        assert page.each("img, script, [onerror]", "it.outerHTML") == []
        shown = dict(page.each("section", "[it.id, it.textContent]"))
    lost = [(name, it) for name in PLACES for it in PLACES[name] if markup(it) not in shown[name]]
    assert lost == []
