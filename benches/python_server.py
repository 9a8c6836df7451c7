"""The peer for start-up and memory: the least that the official Python SDK can serve."""

from mcp.server import MCPServer

server = MCPServer("peer")


@server.tool()
def echo(text: str) -> str:
    return text


server.run()
