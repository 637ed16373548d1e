"""An MCP server for the tests. It keeps its entries in the file that LEDGER names."""

import os
from pathlib import Path

import anyio
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

server, ledger = MCPServer("ledger"), Path(os.environ["LEDGER"])


@server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
def rate(currency: str) -> str:
    """The rate of a currency."""
    return f"{'Filler. ' * 100}\nOne {currency} is 160 yen."


@server.tool()
async def enter(words: str, seconds: float = 0) -> str:
    """Add an entry."""
    with ledger.open("a") as file:
        file.write(words + "\n")
    await anyio.sleep(seconds)
    return "Entered."


@server.tool()
def wipe() -> str:
    """Remove every entry."""
    ledger.unlink()
    return "Wiped."


server.run()
