"""The MCP conformance suite's server scenarios, over HTTP. It has none for 2026-07-28."""

import json
import re
import subprocess

import pytest

APPLICABLE = [
    "dns-rebinding-protection",
    "ping",
    "prompts-list",
    "resources-list",
    "server-initialize",
    "server-sse-multiple-streams",
    "tools-list",
]
NOT_APPLICABLE = {
    "calls a tool that only the suite's own example server has": [
        "elicitation-sep1034-defaults",
        "elicitation-sep1330-enums",
        "json-schema-2020-12",
        "server-sse-polling",
        "tools-call-audio",
        "tools-call-elicitation",
        "tools-call-embedded-resource",
        "tools-call-error",
        "tools-call-image",
        "tools-call-mixed-content",
        "tools-call-sampling",
        "tools-call-simple-text",
        "tools-call-with-logging",
        "tools-call-with-progress",
    ],
    "gets a prompt or a resource that only that server has": [
        "prompts-get-embedded-resource",
        "prompts-get-simple",
        "prompts-get-with-args",
        "prompts-get-with-image",
        "resources-read-binary",
        "resources-read-text",
        "resources-templates-read",
    ],
    "needs an optional capability that testloop does not declare": [
        "completion-complete",
        "logging-set-level",
        "resources-subscribe",
        "resources-unsubscribe",
    ],
}


@pytest.fixture
def url(sandbox):
    # The suite cannot send a token.
    command = ["testloop", "serve", "--http", "127.0.0.1:0", "--no-auth"]
    with subprocess.Popen(
        command, cwd=sandbox.project, env=sandbox.env, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(line.split()[-1] for line in server.stderr if "listening" in line)
        finally:
            server.terminate()


def test_each_scenario_is_run_or_has_a_reason_not_to_be(sandbox):
    listing = sandbox.run("conformance", "list", "--server").stdout
    left_out = [name for names in NOT_APPLICABLE.values() for name in names]
    assert sorted(re.findall(r"^ +- (\S+)", listing, re.MULTILINE)) == sorted(APPLICABLE + left_out)


@pytest.mark.parametrize("scenario", APPLICABLE)
def test_scenario(sandbox, url, scenario):
    results = sandbox.folder / "results"
    sandbox.run("conformance", "server", "--url", url, "--scenario", scenario, "-o", results)
    (checks,) = results.glob("*/checks.json")
    assert {check["status"] for check in json.loads(checks.read_text())} - {"INFO"} == {"SUCCESS"}
