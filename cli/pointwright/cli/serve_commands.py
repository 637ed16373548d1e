"""`serve` and its options."""

from typing import Annotated

from typer import Argument, Option, Typer

from pointwright.cli.options import DEFAULT_PORT
from pointwright.cli.output import AsJson, show


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright serve runs/demo/model --port 8000")(serve)


def serve(
    model: Annotated[str | None, Argument(help="A model folder or a hub name. Default: the last one trained.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free port.")] = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Serve a model over HTTP: with vLLM on CUDA, else with transformers."""
    from pointwright.cli.servers import serve_forever

    serve_forever(model, port, lambda ready: show(ready, "Ready. Ctrl-C stops it.", as_json=as_json))
