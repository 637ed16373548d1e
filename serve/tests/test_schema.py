import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
# With a number here, such as 300, the run is that long and also walks every boundary of the schema.
EXAMPLES = os.environ.get("POINTWRIGHT_FUZZ_EXAMPLES")


def test_schemathesis_finds_nothing(server, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), f"--config-file={HERE / 'schemathesis.toml'}", "run"]
    command += [f"{server.url}/openapi.json", "--checks=all", "--seed=1", "--generation-database=none"]
    command += [f"--max-examples={EXAMPLES}"] if EXAMPLES else ["--max-examples=20", "--phases=examples,fuzzing"]
    hooks = {"SCHEMATHESIS_HOOKS": "schemathesis_hooks", "PYTHONPATH": str(HERE), "NO_PROXY": "127.0.0.1"}
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "Tested: 5" in run.stdout
