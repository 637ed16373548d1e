"""Keeping a server up, and getting a grounder for a model from a server that runs already or from our own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pointwright.cli.preflight import check_machine
from pointwright.cli.runs import default_model
from pointwright.engines import Engine
from pointwright.engines.connection import Connection
from pointwright.errors import EngineError, PointwrightError
from pointwright.grounding import GatewayGrounder, Grounder
from pointwright.models import Model, resolve_model
from pointwright.progress import say


def outlive(engine: Engine) -> NoReturn:
    """Waits for a signal. If the engine dies first, the gateway stays up to say so."""
    told = False
    while True:
        try:
            engine.check()
        except EngineError as error:
            if not told:
                say(f"error: {error} Until then, requests get 503.")
            told = True
        time.sleep(1)


def find_model(name: str | None) -> Model:
    check_machine(serving=True)
    return resolve_model(name or default_model())


@contextmanager
def grounder_for(model: Model, port: int) -> Iterator[Grounder]:
    url = f"http://127.0.0.1:{port}"
    try:
        running = GatewayGrounder(Connection(url, attempts=1)).identity
    except PointwrightError:
        running = None
    if running and running.answers_like(model.identity):
        say(f"Using the server at {url}, which holds these weights.")
        yield Grounder.connect(url)
        return
    if running:
        say(f"The server at {url} holds another model, so a second one starts.")
    from pointwright.serve.server import serving

    with serving(model) as server:
        yield Grounder.connect(server.url)
