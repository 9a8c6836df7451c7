"""Claude Code with the plugin, installed from its marketplace, and a scripted model."""

import json
import shutil

import pytest
from conversation import converse
from model import say, use
from sandbox import REPOSITORY, SKILLS

SERVER = "mcp__plugin_testloop_testloop"
CYCLE, SESSION = f"{SERVER}__test_cycle", f"{SERVER}__testing_session"
START = use(CYCLE, action="start", goal="Double doubles", kind="defect")
WRONG, RIGHT = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"
TEST = "from maths import double\n\n\ndef test_double():\n    assert double(5) == 10\n"
SENT_BACK = "A testloop cycle is unfinished: Double doubles"


@pytest.fixture
def project(sandbox):
    """A red project, in a home that has the plugin."""
    # An install copies the whole folder, and the checkout holds target/.
    marketplace = sandbox.folder / "marketplace"
    for name in ".claude-plugin", "hooks", "skills":
        shutil.copytree(REPOSITORY / name, marketplace / name)
    sandbox.run("claude", "plugin", "marketplace", "add", marketplace)
    sandbox.run("claude", "plugin", "install", "testloop@testloop")
    sandbox.write({"maths.py": WRONG, "test_maths.py": TEST, ".gitignore": "__pycache__/\n"})
    sandbox.commit()
    return sandbox.project


@pytest.mark.parametrize("manifest", ["plugin.json", "marketplace.json"])
def test_manifest_is_valid(sandbox, manifest):
    path = REPOSITORY / ".claude-plugin" / manifest
    said = sandbox.run("claude", "plugin", "validate", "--strict", path).stdout
    assert "Validation passed" in said
    if manifest == "plugin.json":
        hooks = json.loads((REPOSITORY / "hooks/hooks.json").read_text())["hooks"]
        assert [event for event in hooks if f"hooks: {event} " not in said] == []


def test_with_nothing_open_the_model_has_the_skills_and_may_stop(sandbox, project):
    heard = converse(sandbox, use(f"{SERVER}__run_tests"), say("It is red."))
    assert [name for name in SKILLS if f"testloop:{name}" not in heard[0]] == []
    assert heard[1].startswith("red: 1 failed")


def test_the_stop_hook_holds_the_model_to_a_cycle_until_it_is_green(sandbox, project):
    heard = converse(
        sandbox,
        START,
        say("All done."),
        use("Read", file_path=str(project / "maths.py")),
        use("Write", file_path=str(project / "maths.py"), content=RIGHT),
        use(CYCLE, action="finish"),
        say("It is green now."),
    )
    assert "test_double" in heard[1]
    assert SENT_BACK in heard[2]
    assert heard[5].startswith("green: ")


def test_the_stop_hook_gives_up_after_three_times(sandbox, project):
    heard = converse(sandbox, START, say("No."), say("No!"), say("Never."), say("Not at all."))
    assert [SENT_BACK in text for text in heard] == [False, False, True, True, True]


def test_a_blocked_cycle_lets_the_model_stop(sandbox, project):
    block = use(CYCLE, action="block", reason="Does double add, or multiply?")
    heard = converse(sandbox, START, block, say("Over to you."))
    assert heard[2].startswith("blocked")


def test_the_stop_hook_holds_the_model_to_an_optimization(sandbox, project):
    shutil.copytree(REPOSITORY / "examples/skill-smoke", project, dirs_exist_ok=True)
    heard = converse(sandbox, use(f"{SERVER}__init_optimization"), *map(say, "abcd"))
    assert "`smoke` has not stopped. Next: run_rollout on selection" in heard[2]


def test_an_edit_of_the_store_is_denied(sandbox, project):
    forged, notes = project / ".testloop/state/forged.txt", project / "notes.txt"
    heard = converse(
        sandbox,
        use(f"{SERVER}__run_tests"),
        use("Write", file_path=str(forged), content="green"),
        use("Write", file_path=str(notes), content="red"),
        say("Done."),
    )
    assert "only testloop changes it" in heard[2]
    assert not forged.exists()
    assert notes.read_text() == "red"


def test_the_project_is_read_only_until_a_testing_session_stops(sandbox, project):
    during, after = project / "during.txt", project / "after.txt"
    heard = converse(
        sandbox,
        use(SESSION, action="start", goal="Look around"),
        use("Write", file_path=str(during), content="a"),
        use(SESSION, action="stop"),
        use("Write", file_path=str(after), content="a"),
        say("Done."),
    )
    assert "read-only during the testing session" in heard[2]
    assert not during.exists()
    assert after.exists()
