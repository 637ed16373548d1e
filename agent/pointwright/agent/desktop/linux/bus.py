"""D-Bus calls in batches, with a time-out. Waiting for each answer in turn is what makes a tree slow to read."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from anyio.from_thread import BlockingPortal
from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus
from dbus_fast.errors import AuthError

from pointwright.agent.desktop.scene import Unresponsive

# More would fill the socket's buffer, which dbus-fast takes for a lost connection.
_CALLS_UNDER_WAY = 128
_ATSPI, _PROPERTIES = "org.a11y.atspi.", "org.freedesktop.DBus.Properties"
_GONE = ("org.freedesktop.DBus.Error.NoReply", "org.freedesktop.DBus.Error.ServiceUnknown")


class Remote(NamedTuple):
    """An object on the bus."""

    owner: str
    path: str

    def call(self, method: str, signature: str = "", *body: object) -> Message:
        """`method` comes with its interface, such as Action.DoAction. AT-SPI's own need no more than that."""
        interface, _, member = method.rpartition(".")
        return Message(*self, _whole(interface), member, signature=signature, body=list(body), validate=False)

    def get(self, name: str) -> Message:
        interface, _, member = name.rpartition(".")
        return self.call(f"{_PROPERTIES}.Get", "ss", _whole(interface), member)

    def set(self, name: str, number: float) -> Message:
        interface, _, member = name.rpartition(".")
        return self.call(f"{_PROPERTIES}.Set", "ssv", _whole(interface), member, Variant("d", number))


class Bus:
    def __init__(self, portal: BlockingPortal, address: str | None, timeout: float) -> None:
        """Without an address it is the session's bus. It connects when it is first asked."""
        self.address, self._portal, self._timeout = address, portal, timeout
        self._link: tuple[MessageBus, asyncio.Task[None]] | None = None  # The task ends with the connection.

    def ask(self, calls: Iterable[Message], timeout: float | None = None) -> list[Any]:
        """Each answer's first value, True for one without any, and None for an error.

        Raises `Unresponsive`, or `ConnectionError` if nobody is at the other end.
        """
        messages = list(calls)
        return self._portal.call(self._exchange, messages, timeout or self._timeout) if messages else []

    def one(self, call: Message) -> Any:
        return self.ask([call])[0]

    def another(self, address: str | None = None) -> "Bus":
        return Bus(self._portal, address or self.address, self._timeout)

    def close(self) -> None:
        self._portal.call(self._disconnect)

    async def _exchange(self, messages: list[Message], timeout: float) -> list[Any]:
        try:
            async with asyncio.timeout(timeout):
                if self._link is None or self._link[1].done():
                    connection = await MessageBus(self.address).connect()
                    self._link = connection, asyncio.create_task(_until_lost(connection))
                return await _pipelined(*self._link, messages)
        except TimeoutError:
            await self._disconnect()  # Unread calls would pile up on it.
            raise Unresponsive from None
        except (OSError, EOFError, AuthError) as error:
            raise ConnectionError(str(error)) from None

    async def _disconnect(self) -> None:
        link, self._link = self._link, None
        if link and not link[1].done():
            link[0].disconnect()
            await link[1]


async def _until_lost(connection: MessageBus) -> None:
    with suppress(OSError, EOFError):
        await connection.wait_for_disconnect()  # type: ignore[no-untyped-call]


async def _pipelined(connection: MessageBus, lost: asyncio.Task[None], messages: list[Message]) -> list[Any]:
    """Each answer sends the next call. A task for each would cost as much as the call itself."""
    answers: dict[int, Any] = {}
    done, waiting = asyncio.get_running_loop().create_future(), iter(messages[_CALLS_UNDER_WAY:])

    def receive(answer: Message) -> bool:
        if not answer.reply_serial:
            return False
        value = answer.body[0] if answer.body else True
        failed = answer.message_type is MessageType.ERROR
        answers[answer.reply_serial] = None if failed else value.value if isinstance(value, Variant) else value
        if done.done():
            return True
        if answer.error_name in _GONE:
            done.set_exception(ConnectionResetError(answer.error_name))
        elif following := next(waiting, None):
            connection.send(following)
        elif len(answers) == len(messages):
            done.set_result(None)
        return True

    connection.add_message_handler(receive)
    try:
        for message in messages[:_CALLS_UNDER_WAY]:
            connection.send(message)
        await asyncio.wait([done, lost], return_when=asyncio.FIRST_COMPLETED)
    finally:
        connection.remove_message_handler(receive)
    if not done.done():
        raise ConnectionResetError("the connection was closed")
    done.result()
    return [answers[message.serial] for message in messages]


def _whole(interface: str) -> str:
    return interface if "." in interface else _ATSPI + interface
