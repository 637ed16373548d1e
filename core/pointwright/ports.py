"""The socket that a server listens on."""

import socket

from pointwright.errors import PointwrightError
from pointwright.http_guards import Access


def claim_port(port: int = 0, host: str = "127.0.0.1", access: Access | None = None) -> socket.socket:
    """Taken before anything slow, so that a busy port shows at once. Port 0 is any free one."""
    try:
        places = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise PointwrightError(f"{host!r} is not an address. Give --host one such as 127.0.0.1 or 0.0.0.0.") from None
    family, *_, address = min(places, key=lambda place: place[0] != socket.AF_INET)
    (access or Access()).check_address(str(address[0]))
    try:
        listener = socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise PointwrightError(
            f"Cannot listen on port {port} of {host} ({cause}). Stop what holds it, or choose another with --port "
            "or --host."
        ) from None
    # asyncio leaves this off for such a socket, and a response would then wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
