"""A server built on the official MCP SDK, old or new. With a port it serves HTTP, otherwise stdio."""

import os
import sys

from pydantic import BaseModel

try:
    from mcp.server.mcpserver import MCPServer

    server, IS_NEW = MCPServer("notes"), True
except ImportError:
    from mcp.server.fastmcp import FastMCP

    server, IS_NEW = FastMCP("notes"), False


class Note(BaseModel):
    text: str
    pinned: bool | None = None


@server.tool()
def add(note: Note) -> str:
    """Add a note."""
    os.abort()  # relaygrid must never call a tool.


@server.tool()
def search(pattern: str) -> str:
    """Search the notes."""
    os.abort()


if len(sys.argv) == 1:
    server.run()
elif IS_NEW:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.settings.host, server.settings.port = "127.0.0.1", int(sys.argv[1])
    server.run("streamable-http")
