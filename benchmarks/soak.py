"""Many clients at once on `pointwright serve`, with bad requests and hang-ups mixed in.

It fails on a 500, an answer that belongs to another client, a slow refusal, or growing memory.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families
from reporting import write_report
from soak_clients import Client, Log

from pointwright.data.settings import MockSettings
from pointwright.data.synth import synthesize
from pointwright.examples import Screen
from pointwright.geometry import Size
from pointwright.http_guards import KEY_VARIABLE
from pointwright.progress import say

MOST_GROWTH = 0.05  # From the second quarter of the run, when the caches are full, to the last.
PROMPT_SECONDS = 2  # For a refusal, and for /healthz.


@contextmanager
def served(model: str | None, queue_size: int) -> Iterator[tuple[psutil.Process, dict[str, Any]]]:
    command = [str(Path(sys.executable).with_name("pointwright")), "serve", *([model] if model else [])]
    command += ["--port=0", f"--queue-size={queue_size}", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {KEY_VARIABLE: ""}) as process:
        try:
            ready = process.stdout and process.stdout.readline()
            if not ready:
                sys.exit("The server did not start. Give a model with ARGS=--model=FOLDER.")
            yield psutil.Process(process.pid), json.loads(ready)
        finally:
            process.terminate()


async def watch(server: psutil.Process, http: httpx2.AsyncClient, log: Log, until: float) -> list[int]:
    """The megabytes of the server and its children, once a second."""
    megabytes = []
    while (started := time.monotonic()) < until:
        log.statuses[f"health {(await http.get('/healthz')).status_code}"] += 1
        log.seconds["health"].append(round(time.monotonic() - started, 3))
        megabytes.append(sum(each.memory_info().rss for each in [server, *server.children(recursive=True)]) // 10**6)
        await asyncio.sleep(1)
    return megabytes


async def check_aftermath(http: httpx2.AsyncClient, log: Log) -> None:
    """The server's own counts also cover the requests whose clients had left."""
    await asyncio.sleep(PROMPT_SECONDS)
    for family in text_string_to_metric_families((await http.get("/metrics")).text):
        for name, labels, value, *_ in family.samples:
            if name == "pointwright_requests_total" and int(labels["status"]) >= 500:
                log.faults.append(f"The server counts {value:.0f} of status {labels['status']} on {labels['route']}.")
            if name in ("pointwright_requests_waiting", "pointwright_requests_running") and value:
                log.faults.append(f"Every client has left, and {name} is {value:.0f}.")


async def soak(server: psutil.Process, url: str, screens: Sequence[Screen], seconds: float) -> dict[str, Any]:
    log = Log()
    async with httpx2.AsyncClient(base_url=url, timeout=600, trust_env=False, limits=httpx2.Limits()) as http:
        clients = [Client(number, screen, http, log) for number, screen in enumerate(screens)]
        say("Asking the idle server what each client should get.")
        for client in clients:
            await client.learn()
        say(f"Running {len(clients)} clients for {seconds:g} s.")
        until = time.monotonic() + seconds
        watching = asyncio.create_task(watch(server, http, log, until))
        await asyncio.gather(*(client.run(until) for client in clients))
        megabytes = await watching
        await check_aftermath(http, log)

    changed = [(client, results) for client, results in log.answers if not client.recognises(results)]
    swapped = sum(any(other.recognises(results) for other in clients) for _, results in changed)
    distinct = sum(sum(other.recognises(client.expected) for other in clients) == 1 for client in clients)
    quarter = max(1, len(megabytes) // 4)
    growth = median(megabytes[-quarter:]) / median(megabytes[quarter : 2 * quarter]) - 1
    slowest = {kind: max(times) for kind, times in log.seconds.items()}
    checks = {
        f"{swapped} answers were another client's.": swapped,
        f"{len(changed)} answers differ from the idle server's.": len(changed) > len(log.answers) / 20,
        "No answer could be checked. Run it for longer.": not log.answers,
        "The model answers most screens alike, so a swap would not show.": distinct < len(clients) / 2,
        f"Memory grew by {growth:.1%}.": growth > MOST_GROWTH,
        f"A refusal took over {PROMPT_SECONDS} s.": slowest.get("bad", 0) > PROMPT_SECONDS,
        f"/healthz took over {PROMPT_SECONDS} s.": slowest["health"] > PROMPT_SECONDS,
    }
    return {
        "faults": log.faults + [fault for fault, failed in checks.items() if failed],
        "statuses": dict(sorted(log.statuses.items())),
        "answers": {"checked": len(log.answers), "changed": len(changed), "swapped": swapped},
        "clients_with_distinct_answers": distinct,
        "memory_growth": round(growth, 4),
        "slowest_seconds": slowest,
        "raw": {"megabytes": megabytes, "seconds": log.seconds},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model folder or a hub name; default: the last one trained")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    if arguments.clients < 2 or arguments.seconds < 10:
        parser.error("It takes at least 2 clients and 10 seconds.")
    with tempfile.TemporaryDirectory() as folder:
        look = MockSettings(families=("panel",), viewport=(Size(512, 512),), seed=2027)
        screens = list(synthesize(Path(folder) / "screens", arguments.clients, look))
    # The queue is shorter than the clients are many, so that 429 is part of the mix.
    with served(arguments.model, arguments.clients * 3 // 4) as (server, ready):
        figures = asyncio.run(soak(server, ready["url"], screens, arguments.seconds))
    write_report("soak", vars(arguments) | {"engine": ready["engine"], "model": ready["model"]} | figures)
    print(json.dumps({name: value for name, value in figures.items() if name != "raw"}, indent=2))
    sys.exit(bool(figures["faults"]))


if __name__ == "__main__":
    main()
