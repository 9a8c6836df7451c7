"""These tests drive the real binary with the official Python MCP SDK."""

import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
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
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if str(folder) in str(process.info):
            found.append(process.pid)
    return found
