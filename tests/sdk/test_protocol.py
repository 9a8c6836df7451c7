"""Both transports and both protocol eras."""

import json
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

import httpx2
import jsonschema
import pytest
from conftest import BINARY, REPOSITORY, call, connect, environment
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

pytestmark = pytest.mark.anyio
ERAS = [("auto", "2026-07-28"), ("legacy", "2025-11-25")]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import time\ndef test_a():\n    time.sleep(1)\n    1 / 0\n"
    )
    return tmp_path


@contextmanager
def http_server(root, *options):
    """Yields the URL of a server on a free loopback port."""
    command = [BINARY, "serve", "--root", root, "--http", "127.0.0.1:0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            yield next(line.split()[-1] for line in server.stderr if "listening" in line)
        finally:
            server.terminate()


async def exercise(client, version):
    assert client.protocol_version == version
    assert 0 < len(client.instructions) < 2000
    progress = []

    async def note(done, total, message):
        progress.append((done, message))

    result = await client.call_tool("run_tests", {}, progress_callback=note)
    assert result.content[0].text.startswith("red: 1 failed")
    assert result.structured_content is None
    assert any("running pytest" in message for _, message in progress)
    counts = [done for done, _ in progress]
    assert counts == sorted(set(counts))
    for signed in [result, await client.list_tools(), await client.list_prompts()]:
        server = (signed.meta or {}).get("io.modelcontextprotocol/serverInfo", {})
        assert server.get("name") == ("testloop" if version >= "2026-07-28" else None)


@pytest.mark.parametrize(("mode", "version"), ERAS)
async def test_stdio(project, mode, version):
    async with connect(project, mode) as client:
        await exercise(client, version)


@pytest.mark.parametrize(("mode", "version"), ERAS)
async def test_http_with_the_generated_token(project, mode, version):
    with http_server(project) as url:
        token = project / ".testloop/state/http-token"
        assert token.stat().st_mode & 0o077 == 0
        headers = {"Authorization": f"Bearer {token.read_text()}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            await exercise(client, version)


def status_of(url, padding=0, **headers):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    body += " " * padding
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body.encode(), headers), timeout=60) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code


def test_http_refuses_strangers(project, monkeypatch):
    monkeypatch.setenv("TESTLOOP_TOKEN", "chosen")
    with http_server(project) as url:
        assert status_of(url, Authorization="Bearer chosen") == 200
        assert status_of(url) == 401
        assert status_of(url, Authorization="Bearer other") == 401
    with http_server(project, "--no-auth") as url:
        assert status_of(url) == 200
        assert status_of(url, Origin="http://elsewhere.example") == 403
        assert status_of(url, Host="elsewhere.example") == 403
        assert status_of(url, padding=4 << 20) == 413
    assert not (project / ".testloop").exists()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_skills_are_served_as_they_are_written(project, mode):
    written = {path.parent.name: path.read_text() for path in REPOSITORY.glob("skills/*/SKILL.md")}
    async with connect(project, mode) as client:
        assert {it.name for it in (await client.list_prompts()).prompts} == set(written)
        resources = (await client.list_resources()).resources
        assert len(resources) == len(written) == 11
        for resource in resources:
            text = (await client.read_resource(resource.uri)).contents[0].text
            prompt = (await client.get_prompt(resource.name)).messages[0].content.text
            assert text == written[resource.name] and prompt.strip() in text


async def test_results_match_their_published_schemas(project):
    async with connect(project) as client:
        _, run = await call(client, "run_tests")
        for tool, arguments in [
            ("run_tests", {"only_failed": True}),
            ("classify_result", {}),
            ("get_run", {"case": "test_a"}),
            ("cancel_run", {"run_id": run["run_id"]}),
            ("project_status", {}),
        ]:
            schema = json.loads((REPOSITORY / f"schemas/{tool}.result.json").read_text())
            jsonschema.validate((await call(client, tool, **arguments))[1], schema)
