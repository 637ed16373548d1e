"""The MCP server, over stdio or streamable HTTP."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from pointwright.agent.mcp import tools
from pointwright.agent.mcp.asking import Desk
from pointwright.agent.person import Person
from pointwright.http_guards import Access, Guard

if TYPE_CHECKING:
    from pointwright.agent.mcp.session import Session

_LARGEST_REQUEST = 64 * 2**20
_SECONDS_TO_FINISH = 1


def serve(
    open_session: Callable[[Person], "Session"], room: int, http: tuple[socket.socket, Access] | None = None
) -> None:
    """Until stdin ends, or a signal comes. The session is made on the first call, so that tools are listed at once."""
    desk, listed = Desk(), tools.tool_list()
    session = cache(partial(open_session, desk))

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in (names := [each.name for each in listed]):
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. There are: {', '.join(names)}.")
        name, arguments = params.name, params.arguments or {}
        return await desk.serve(context, params, lambda stops: tools.call(session(), room, name, arguments, stops))

    server = Server("pointwright", version=version("pointwright"), on_list_tools=list_tools, on_call_tool=call_tool)

    async def run() -> None:
        try:
            await (_over_http(server, *http) if http else _over_stdio(server))
        finally:
            desk.abandon_questions()

    # On a thread of its own, because the SDK's read of stdin cannot be interrupted, and a signal must end the server.
    serving = Future[None]()

    def run_to_the_end() -> None:
        try:
            serving.set_result(anyio.run(run))
        except BaseException as error:
            serving.set_exception(error)

    threading.Thread(target=run_to_the_end, daemon=True).start()
    try:
        serving.result()
    finally:
        try:
            wait([desk.worker.submit(int)], _SECONDS_TO_FINISH)  # The official client waits 2 s in all.
        finally:
            if session.cache_info().currsize:
                session().close()


async def _over_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _over_http(server: Server[Any], listener: socket.socket, access: Access) -> None:
    # The gateway's guard checks Host and Origin in the SDK's place, and the key too.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = server.streamable_http_app(transport_security=unchecked, max_request_body_size=_LARGEST_REQUEST)
    config = uvicorn.Config(Guard(app, access), log_level="warning", ws="none", lifespan="on")
    await uvicorn.Server(config).serve([listener])
