"""These tests drive the real binary with the official Python MCP SDK."""

import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

REPOSITORY = Path(__file__).parents[2]
BINARY = os.environ.get("TESTLOOP_BINARY", str(REPOSITORY / "target/debug/testloop"))


@pytest.fixture
def anyio_backend():
    return "asyncio"


def environment():
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


@asynccontextmanager
async def connect(root, mode="auto"):
    arguments = ["serve", "--root", str(root)]
    server = StdioServerParameters(command=BINARY, args=arguments, env=environment())
    async with Client(server, mode=mode) as client:
        yield client


async def call(client, tool, **arguments):
    """Returns a reply's text and its fields."""
    result = await client.call_tool(tool, {"format": "json", **arguments})
    assert not result.is_error, result.content[0].text
    return result.content[0].text, result.structured_content


def processes_in(folder):
    """The ids of the processes whose working directory or arguments name the folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in f"{(process / 'cwd').readlink()} {(process / 'cmdline').read_text()}":
                found.append(int(process.name))
        except OSError:
            continue
    return found
