"""`serve` and its options."""

from typing import Annotated

from typer import Argument, Option, Typer

from pointwright.cli.options import DEFAULT_PORT, HOST_HELP, AllowedHosts
from pointwright.cli.output import AsJson, show
from pointwright.serve.limits import Limits


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright serve runs/demo/model --port 8000")(serve)


def serve(
    model: Annotated[str | None, Argument(help="A model folder or a hub name. Default: the last one trained.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="With 0, any free port.")] = DEFAULT_PORT,
    host: Annotated[str, Option(help=HOST_HELP)] = "127.0.0.1",
    allow_host: AllowedHosts = None,
    replicas: Annotated[int, Option(min=1, help="Copies of the model, each on a GPU of its own.")] = 1,
    cached_screenshots: Annotated[
        int | None, Option(min=0, help="How many recent screenshots stay encoded. Default: what suits the memory.")
    ] = None,
    queue_size: Annotated[int, Option(min=0, help="Requests that may wait. Further ones get 429.")] = Limits.waiting,
    as_json: AsJson = False,
) -> None:
    """Serve a model over HTTP, with a playground at /: with vLLM on CUDA, else with transformers."""
    from pointwright.cli.preflight import check_machine

    check_machine(serving=True)
    from pointwright.cli.runs import default_model
    from pointwright.cli.servers import outlive
    from pointwright.http_guards import Access
    from pointwright.models import resolve_model
    from pointwright.ports import claim_port
    from pointwright.serve.server import check_replicas, serving
    from pointwright.serve.vllm import VllmOptions

    check_replicas(replicas)
    access, options = Access.from_environment(allow_host or ()), VllmOptions(replicas, cached_screenshots)
    listener = claim_port(port, host, access)
    resolved = resolve_model(model or default_model())
    with serving(resolved, listener, options=options, access=access, queue_size=queue_size) as server:
        ready = {"url": server.url, "engine": server.engine_name, "model": resolved.identity.model_dump()}
        show(ready, f"Ready. The playground is at {server.url}/. Ctrl-C stops it.", as_json=as_json)
        outlive(server.engine)
