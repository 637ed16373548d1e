"""Options that several commands share."""

from typing import Annotated

from typer import Option

from pointwright.errors import PointwrightError

DEFAULT_PORT = 8000

ModelName = Annotated[str | None, Option(help="A model folder or a hub name. Default: the last one trained.")]
Endpoint = Annotated[
    str | None, Option(help="The URL of `pointwright serve` or, with --dialect, of any OpenAI-compatible server.")
]
ServerPort = Annotated[int, Option(min=1, max=65535, help="A server on this port is used if it holds the model.")]
HOST_HELP = "Any address but loopback needs a key in POINTWRIGHT_API_KEY."
AllowedHosts = Annotated[
    list[str] | None, Option(help="Another name that clients call this server by. It needs the key. Repeatable.")
]
DialectName = Annotated[
    str | None, Option("--dialect", help="How to ask an OpenAI-compatible server, such as qwen3-vl or computer_use.")
]
ServedName = Annotated[str | None, Option(help="With --dialect: which of the server's models, if it has several.")]
MaxPixels = Annotated[int | None, Option(min=1, help="With --dialect: the largest image to send, in pixels.")]
ZoomChoice = Annotated[
    bool | None,
    Option("--zoom/--no-zoom", help="Look again at a crop. Default: if the screen was shrunk or the answer is unsure."),
]


def at_most_one(**options: object) -> None:
    given = [f"--{name}" for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise PointwrightError(f"{' and '.join(given)} exclude each other. Give one of them.")


def needs_endpoint(endpoint: str | None, **options: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None]
    if given and endpoint is None:
        raise PointwrightError(f"{given[0]} says how to ask a server. Give --endpoint too, or leave it out.")
