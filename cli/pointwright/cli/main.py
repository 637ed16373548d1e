"""The entry point: a user's mistake ends as one line, and a signal as an orderly stop."""

import atexit
import gc
import os
import signal
import sys
import threading

from typer import TyperException

from pointwright.cli.commands import app
from pointwright.errors import PointwrightError

_INTERRUPTED = 130
_SECONDS_OF_START_UP, _OBJECTS_BETWEEN_COLLECTIONS = 20, 100_000


def main() -> None:
    _spare_collections()
    for name in ("SIGTERM", "SIGHUP"):
        # Under nohup the hang-up is ignored, and must stay so.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Shells ignore it in background jobs.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="pointwright", standalone_mode=False)
    except TyperException as error:
        code = _fail(f"{error.format_message().rstrip('.')}. See --help.", 2)
    except PointwrightError as error:
        code = _fail(str(error))
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        code = _fail(f"{cause}. Check the path, its permissions and the free disk space.")
    if code == _INTERRUPTED:
        print("Stopped.", file=sys.stderr)
    if code:
        # Everything is cleaned up. A normal exit would wait for threads whose requests nobody wants any more.
        sys.stdout.flush()
        os._exit(code)


def _spare_collections() -> None:
    """Looking through torch and transformers for garbage adds seconds to their import, and again to the exit."""
    as_usual = threading.Timer(_SECONDS_OF_START_UP, gc.set_threshold, gc.get_threshold())
    as_usual.daemon = True
    as_usual.start()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _fail(message: str, code: int = 1) -> int:
    print("error:", *message.split(), file=sys.stderr)
    return code
