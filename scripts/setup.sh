#!/bin/sh
# Brings uv, .venv and Chromium, with every extra that the hardware can use. It only ever adds packages.
# With the argument `dev` it adds the test tools, and vLLM for its GPU-less front end.
set -eu
cd "$(dirname "$0")/.."

fail() { echo "error: $1" >&2; exit 1; }

UV=$(command -v uv || echo .tools/bin/uv)
if [ ! -x "$UV" ]; then
    python3 -m pip install --quiet --target .tools uv >&2 ||
        fail "uv is missing, and pip could not bring it. Run: curl -LsSf https://astral.sh/uv/install.sh | sh"
fi
# uv takes the version from .python-version, and fetches it if it is missing. vLLM and its torch have no 3.15 build.
.venv/bin/python -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' 2>/dev/null || "$UV" venv --quiet --clear .venv

# Asked on every call and before torch's gigabytes, so that a broken driver stops here.
extras=$(PYTHONPATH=core .venv/bin/python scripts/extras.py)
group=
if [ "${1:-}" = dev ]; then extras=train,serve,desktop,ocr,miniwob,postgres,cuda group="--group dev"; fi

stamp=".venv/.installed-$extras${1:+-$1}"
wanted=$({ pwd; cat pyproject.toml constraints.txt; } | cksum)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing pointwright[$extras] into .venv" >&2
    # shellcheck disable=SC2086
    "$UV" pip install --python .venv --constraints constraints.txt --editable ".[$extras]" $group
    echo "$wanted" >"$stamp"
fi

.venv/bin/python scripts/ensure_chromium.py
