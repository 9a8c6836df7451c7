"""The reference validator of the Agent Skills format."""

import pytest
from sandbox import REPOSITORY, SKILLS


@pytest.mark.parametrize("name", SKILLS)
def test_skill_is_valid(sandbox, name):
    done = sandbox.run("agentskills", "validate", REPOSITORY / "skills" / name)
    assert done.stdout.startswith("Valid skill")
