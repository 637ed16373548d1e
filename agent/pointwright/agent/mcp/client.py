"""Adds other servers' tools to a surface, so that a call is permitted, traced and sent once like any other action."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any, NamedTuple, cast

import anyio
import httpx2
import jsonschema
import mcp_types as types
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
from referencing import Registry
from referencing.exceptions import Unresolvable

from pointwright import actions
from pointwright.agent.aliases import fits
from pointwright.agent.mcp.servers import ToolServer, expanded, keys_of
from pointwright.agent.observation import Control
from pointwright.agent.outcome import Outcome, Refusal
from pointwright.agent.secrets import Secrets
from pointwright.agent.surface import Aim, Surface
from pointwright.agent.urls import MCP
from pointwright.errors import PointwrightError, first_line
from pointwright.geometry import Box

_LONGEST_RESULT, _LONGEST_DESCRIPTION, _MOST_PAGES = 20_000, 400, 50
_LONGEST_LISTING = 60_000


class _Offer(NamedTuple):
    server: str
    client: Client
    tool: types.Tool


@contextmanager
def with_tools(surface: Surface, servers: Mapping[str, ToolServer]) -> Iterator[tuple[Surface, list[str]]]:
    """The surface, and a line about each tool."""
    offers: dict[str, _Offer] = {}
    stack, keys = ExitStack(), keys_of(servers.values())
    try:
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)  # Ctrl-C can leave a connection that is still being made.
        for name, server in servers.items():
            try:
                client, tools = stack.enter_context(portal.wrap_async_context_manager(_connected(server)))
            except PointwrightError:
                raise
            except Exception as error:
                cause = keys.hide(_cause(error))
                raise PointwrightError(
                    f"The MCP server {name} does not answer ({cause}). Check its settings."
                ) from None
            chosen = [each for each in tools if any(fits(pattern, each.name) for pattern in server.tools)]
            offers |= {f"{name}.{each.name}": _Offer(name, client, each) for each in chosen}
        lines = [_line(name, offer.tool) for name, offer in offers.items()]
        if sum(map(len, lines)) > _LONGEST_LISTING:
            raise PointwrightError(
                f"The {len(lines)} tools take over {_LONGEST_LISTING:,} characters. Name fewer as `tools`."
            )
        yield cast(Surface, _WithTools(surface, portal, offers, keys)), keys.hide(lines)
    finally:
        stack.close()  # Without the run's own exception, which the SDK would wrap in a group.


@asynccontextmanager
async def _connected(server: ToolServer) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
    async with AsyncExitStack() as stack:
        place: Any
        if server.command:
            environment = {name: expanded(value) for name, value in server.env.items()}
            command, *arguments = map(expanded, (server.command, *server.args))
            place = StdioServerParameters(command=command, args=arguments, env=environment)
        else:
            headers = {name: expanded(value) for name, value in server.headers.items()}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=server.timeout + 5))
            place = streamable_http_client(
                expanded(server.url or ""), http_client=http, keep_open_on_network_error=True
            )
        client = await stack.enter_async_context(Client(place, read_timeout_seconds=server.timeout))
        tools, cursor = list[types.Tool](), None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        yield client, tools


class _WithTools:
    def __init__(self, surface: Surface, portal: BlockingPortal, offers: Mapping[str, _Offer], keys: Secrets) -> None:
        self._surface, self._portal, self._offers, self._keys = surface, portal, offers, keys
        self.actions = [*surface.actions, *["tool"] * bool(offers)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._surface, name)

    def aim(self, action: "actions.Action") -> Aim:
        if not isinstance(action, actions.Tool):
            return self._surface.aim(action)
        offer = self._offers.get(action.name)
        if offer is None:
            raise Refusal("NOT_FOUND", f"There is no tool {action.name}. There are: {', '.join(self._offers)[:500]}.")
        _check_arguments(action.arguments, offer.tool.input_schema)
        hints = offer.tool.annotations
        # One that only reads can still carry a page's text to a stranger, as an address to fetch.
        is_harmless = bool(hints and hints.read_only_hint and hints.open_world_hint is False)
        given = self._surface.secrets.hide(json.dumps(action.arguments, ensure_ascii=False))[:500]
        tool = Control("", "tool", offer.tool.name, Box(0, 0, 0, 0), in_view=False, context=given)
        return Aim(action, MCP + offer.server, sets_off=tool, may_write=not is_harmless)

    def deliver(self, aim: Aim) -> Outcome:
        if not isinstance(aim.action, actions.Tool):
            return self._surface.deliver(aim)
        offer, hide = self._offers[aim.action.name], self._surface.secrets.hide
        try:
            result = self._portal.call(offer.client.call_tool, offer.tool.name, hide(aim.action.arguments))
        except RequestTimeoutError:
            return Outcome("TIMEOUT", "unknown", "deliver", "The tool does not answer.", aim.target)
        except (ConnectionClosedError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            return Outcome("CRASHED", "unknown", "deliver", "The tool's server is gone.", aim.target)
        except (MCPError, RuntimeError, ValueError) as error:
            return Outcome("APP_ERROR", "unknown", "app", self._keys.hide(hide(first_line(error)))[:1000], aim.target)
        words = self._keys.hide(hide(_words(result)))[:_LONGEST_RESULT]
        return Outcome("APP_ERROR" if result.is_error else "OK", "delivered", "app", words, aim.target)


def _check_arguments(arguments: Mapping[str, Any], schema: dict[str, Any]) -> None:
    try:
        # With an empty registry, no address that the schema names is fetched.
        jsonschema.validate(arguments, schema, registry=Registry())
    except jsonschema.ValidationError as error:
        raise Refusal("BAD_ACTION", f"The arguments do not fit: {error.message[:300]}.") from None
    except (jsonschema.SchemaError, Unresolvable):
        return  # The server checks them too.


def _line(name: str, tool: types.Tool) -> str:
    schema = {key: value for key, value in tool.input_schema.items() if key not in ("type", "title", "$schema")}
    return f"{name}: {(tool.description or '')[:_LONGEST_DESCRIPTION]} {json.dumps(schema, ensure_ascii=False)}"


def _words(result: types.CallToolResult) -> str:
    parts = [each.resource if isinstance(each, types.EmbeddedResource) else each for each in result.content]
    texts = [getattr(each, "text", "(Something that is no text is left out.)") for each in parts]
    return "\n".join(texts) or json.dumps(result.structured_content, ensure_ascii=False)


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else first_line(error)
