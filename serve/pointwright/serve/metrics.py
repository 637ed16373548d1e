"""What the gateway tells Prometheus. No label holds anything that a client chose."""

import time
from collections.abc import Collection, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from pointwright.chat import Caller, Chat, Reply, Sampling
from pointwright.engines import Engine
from pointwright.http_guards import App, Message, Receive, Scope, Send

HUNG_UP = 499  # As nginx counts it.
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()  # Its own, since a process can hold several gateways.
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"pointwright_{name}", meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"pointwright_{name}_seconds", meaning, labels, registry=registry, buckets=_SECONDS)

        self.requests = counter("requests", f"Finished requests. Status {HUNG_UP} is a hang-up.", "route", "status")
        self.answers = counter("answers", "Answers of /v1/ground.", "status", "zoomed")
        self.request_seconds = seconds("request", "From a request's headers to the end of its response.", "route")
        self.queue_seconds = seconds("queue", "Time that a request waited for its turn.")
        self.engine_seconds = seconds("engine", "Time of one call of the engine. Zoom makes several a request.")
        self.waiting = Gauge("pointwright_requests_waiting", "Requests in the queue.", registry=registry)
        self.running = Gauge("pointwright_requests_running", "Requests at the engine.", registry=registry)


class TimedEngine:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine, self._metrics = engine, metrics

    def complete(self, chats: Sequence[Chat], sampling: Sampling, caller: Caller | None = None) -> list[Reply]:
        with self._metrics.engine_seconds.time():
            return self._engine.complete(chats, sampling, caller)

    def check(self) -> None:
        self._engine.check()


class CountRequests:
    def __init__(self, app: App, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope["path"] if scope.get("path") in self._routes else "other"
        started, status, finished = time.perf_counter(), HUNG_UP, False

        async def note(message: Message) -> None:
            nonlocal status, finished
            status = message.get("status", status)
            finished = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        try:
            await self._app(scope, receive, note)
        except Exception:
            status, finished = 500, True
            raise
        finally:
            self._metrics.requests.labels(route, status if finished else HUNG_UP).inc()
            self._metrics.request_seconds.labels(route).observe(time.perf_counter() - started)
