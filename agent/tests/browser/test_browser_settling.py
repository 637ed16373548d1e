"""What an action set off is in the next observation, endless work is not waited for, and a browser can end."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from websockets.sync.server import serve

from pointwright.agent.outcome import SurfaceLost

SHOW = "<script>const show = (text) => document.body.append(text)</script>"


def slowly(html):
    return lambda _: time.sleep(0.3) or html


def stream(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
    for _ in range(400):
        handler.wfile.write(b"data: beat\n\n")
        time.sleep(0.05)


def in_pieces(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
    for piece in (b"Res", b"ult"):
        time.sleep(0.2)
        handler.wfile.write(piece)


FETCH = "fetch('/slow').then((reply) => reply.text()).then(show)"
WORK = {
    "fetch": FETCH,
    "chain": f"fetch('/slow').then(() => setTimeout(() => {FETCH}, 50))",
    "xhr": "const r = new XMLHttpRequest(); r.open('GET', '/slow'); r.onload = () => show(r.response); r.send()",
    "debounce": f"setTimeout(() => {FETCH}, 400)",
    "scheduler": f"const c = new MessageChannel(); c.port1.onmessage = () => {FETCH}; c.port2.postMessage(0)",
    "many_alike": f"for (const _ of 'abcde') fetch('/slow', {{signal: AbortSignal.abort()}}).catch(String); {FETCH}",
    "navigation": "location = '/slow'",
    "late_navigation": "fetch('/slow').then(() => location = '/slow')",
    "fetch_on_the_next_page": "location = '/fetching'",
    "frame": "document.body.append(Object.assign(document.createElement('iframe'), {src: '/fetching'}))",
    "script": "document.body.append(Object.assign(document.createElement('script'), {src: '/code'}))",
    "animation": "this.animate({translate: '50px'}, 300).onfinish = () => show('Result')",
    "streamed": "fetch('/pieces').then(async ({body}) => { for (const r = body.getReader(); ; ) {"
    " const {done, value} = await r.read(); if (done) break; show(new TextDecoder().decode(value)) } })",
}


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_the_result_of_a_click_is_in_the_next_observation(web, work):
    web.site.pages |= {"/slow": slowly("Result"), "/code": slowly("show('Result')"), "/pieces": in_pieces}
    web.serve("/fetching", f"<body>{SHOW}<script>{FETCH}</script>")
    web.show(f'{SHOW}<button onclick="{work}">Go</button>')
    outcome = web.do("click", "Go")
    assert (outcome.code, outcome.settled) == ("OK", True)
    assert "Result" in web.observe().text


def test_the_reply_on_a_socket_is_in_the_next_observation(web):
    def answer(socket):
        for _ in socket:
            time.sleep(0.2)
            socket.send("Result")

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        web.show(
            f"{SHOW}<button onclick=\"socket.send('question')\">Go</button><script>"
            f"const socket = new WebSocket('ws://127.0.0.1:{server.socket.getsockname()[1]}');"
            "socket.onopen = () => hit('open'); socket.onmessage = (event) => show(event.data)</script>"
        )
        web.until_hits(1)
        assert web.do("click", "Go").ok
        assert "Result" in web.observe().text
        web.show("")


ENDLESS = {
    "interval": "setInterval(() => fetch('/'), 30)",
    "poll": "(function poll() { fetch('/?' + Date.now()).then(() => setTimeout(poll, 30)) })()",
    "poll_with_a_cursor": "(function poll(n) { fetch('/?after=' + n).then(() => setTimeout(poll, 30, n + 1)) })(0)",
    "frames": "(function draw() { requestAnimationFrame(draw) })()",
    "spinner": "document.body.animate({opacity: 0.9}, {duration: 300, iterations: Infinity})",
    "event_stream": "new EventSource('/stream').onmessage = () => setTimeout(() => (document.title = Date.now()), 99)",
}


@pytest.mark.parametrize("work", ENDLESS.values(), ids=ENDLESS)
def test_endless_work_lets_the_page_settle(web, work):
    web.site.pages["/stream"] = stream
    web.show(f'<button onclick="{work}">Start</button><button>Go</button>')
    assert [web.do("click", name).settled for name in ("Start", "Go")] == [True, True]


def test_a_long_poll_holds_up_only_the_action_that_began_it(own_web):
    web, over = own_web(timeout=2), threading.Event()
    web.site.pages["/poll"] = lambda _: over.wait(30) and ""
    web.show("<button onclick=\"fetch('/poll')\">Start</button><button>Go</button>")
    outcomes = [web.do("click", name) for name in ("Start", "Go")]
    over.set()
    assert [(each.ok, each.settled) for each in outcomes] == [(True, False), (True, True)]


def test_a_tab_that_crashes_under_a_click_leaves_its_delivery_unknown(own_web):
    others = set(psutil.Process().children(recursive=True))
    web = own_web()

    def crash(_):
        for process in set(psutil.Process().children(recursive=True)) - others:
            if "--type=renderer" in " ".join(process.cmdline()):
                process.kill()

    web.site.pages["/crash"] = crash
    go = web.show("<button onclick=\"fetch('/crash'); block(5000)\">Go</button>").find(name="Go")
    first, second = web.do("click", go), web.do("click", go)
    assert [(each.code, each.retry) for each in (first, second)] == [("CRASHED", "unsafe"), ("CRASHED", "safe")]
    with pytest.raises(SurfaceLost):
        web.observe()


def test_it_works_inside_a_running_event_loop(own_web):
    async def notebook_cell():
        web = own_web()
        web.show("<button onclick=hit('saved')>Save</button>")
        web.do("click", "Save")
        web.ui.close()
        return web.hits

    assert asyncio.run(notebook_cell()) == ["saved"]


def test_ctrl_c_ends_the_program_and_its_browser(site):
    site.pages["/"] = "Hello"
    program = f"""
import signal
from pointwright.agent import Browser
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts out ignoring it.
try:
    with Browser.open({site.url!r}) as ui:
        print(flush=True)
        ui.act({{"action": "wait", "seconds": 120}})
except KeyboardInterrupt:
    print("stopped")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as process:
        process.stdout.readline()
        started = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        assert process.communicate(timeout=60) == ("stopped\n", "")
    _, left = psutil.wait_procs(started, 10)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
