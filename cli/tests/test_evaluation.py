"""`eval` and `compare` through the command, against a scripted OpenAI-compatible server."""

import json
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from PIL import Image

from pointwright.cli.comparison import compare_saved
from pointwright.cli.evaluation import evaluate_predictions
from pointwright.cli.recipes import load_recipe
from pointwright.cli.runs import Run
from pointwright.cli.trained_on import refuse_trained_on
from pointwright.data.benchmarks import read_dataset
from pointwright.dataset import write_dataset
from pointwright.errors import PointwrightError
from pointwright.files import read_json, write_json, write_text
from pointwright.manifest import Manifest

RECORD = {"img_filename": "0.png", "bbox": [0, 0, 60, 60], "instruction": "Close", "data_type": "icon"}


class Middle(BaseHTTPRequestHandler):
    """Clicks the middle of every screenshot. After `server.limit` requests it waits for `server.go`."""

    def do_GET(self):
        self.reply({"data": [{"id": "middle"}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked += 1
        if self.server.asked > self.server.limit:
            self.server.go.wait(60)
        message = {"role": "assistant", "content": '{"point_2d": [500, 500]}'}
        choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
        self.reply({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}})

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Middle) as running:
        running.asked, running.limit, running.go = 0, 10**6, threading.Event()
        running.options = ["--endpoint", f"127.0.0.1:{running.server_port}", "--dialect", "qwen3-vl", "--no-zoom"]
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.go.set()
        running.shutdown()


def write_screenspot(folder, count, instruction="Close"):
    records = [RECORD | {"img_filename": f"{n}.png", "instruction": instruction} for n in range(count)]
    write_json(folder / "screenspot_web_v2.json", records)
    (folder / "screenspotv2_image").mkdir()
    for number in range(count):
        Image.new("RGB", (100, 100), (number, 0, 0)).save(folder / f"screenspotv2_image/{number}.png")
    return folder


def test_the_same_command_goes_on_after_a_kill(server, command, cli, tmp_path):
    write_screenspot(tmp_path / "v2", 14)
    arguments = ["eval", "screenspot-v2", "--data", "v2", "--concurrency", "1", *server.options, "--json"]
    folder, server.limit = tmp_path / "runs/eval/screenspot-v2", 12
    with subprocess.Popen([command, *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not (server.asked > 12 and len(read_lines(folder)) == 12):
            time.sleep(0.02)
        process.kill()
    server.go.set()
    with (folder / "predictions.jsonl").open("a") as file:
        file.write('{"id": "screenspot_we')
    assert "differs in its pixel budget" in cli(*arguments, "--max-pixels", 500_000, "--out", folder).stderr

    before, done = list(map(json.loads, read_lines(folder)[:12])), cli(*arguments)
    result = json.loads(done.stdout)
    assert (result["correct"], result["report"]) == (14, "runs/eval/screenspot-v2/report.html")
    assert (result["zoom"]["setting"], result["latency"]["concurrency"]) == ("off", 1)
    assert list(map(json.loads, read_lines(folder)[:12])) == before
    rescored = json.loads(cli("eval", "screenspot-v2", "--predictions", folder / "predictions.jsonl", "--json").stdout)
    assert all(rescored[key] == result[key] for key in ("accuracy", "groups", "latency", "zoom", "coverage"))


def read_lines(folder):
    return (folder / "predictions.jsonl").read_text().splitlines()


def test_a_gpu_adds_two_benchmarks_and_a_dead_hub_loses_no_score(server, cli, screens, fake_nvidia_smi, tmp_path):
    shutil.copytree(screens.folder, tmp_path / "runs/mine/data/heldout")
    write_text(tmp_path / "runs/last-trained.txt", "runs/mine")
    assert json.loads(cli("eval", *server.options, "--json").stdout)["others"] == {}

    cached, commit = tmp_path / "hub/datasets--OS-Copilot--ScreenSpot-v2", "0" * 40
    write_text(cached / "refs/main", commit)
    write_screenspot(cached / "snapshots" / commit, 2)
    box = fake_nvidia_smi("0, GPU-a, NVIDIA H100, 81559, 81000, 580.65, 9.0")
    done = cli(
        "eval", *server.options, "--json", env=box | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    )
    result = json.loads(done.stdout)
    assert (done.returncode, result["benchmark"], list(result["others"])) == (1, "heldout", ["screenspot-v2"])
    assert "No score for screenspot-pro: Cannot download" in done.stderr
    assert read_json(tmp_path / "runs/eval/heldout/screenspot-v2/result.json")["correct"] == 2


def test_compare_pairs_the_same_items_and_no_others(cli, tmp_path):
    data, other = write_screenspot(tmp_path / "v2", 10), write_screenspot(tmp_path / "other", 10, "Open")

    def saved(name, right, count=10):
        rows = [{"id": f"screenspot_web_v2.json:{n}", "point": [5 if n in right else 99, 5]} for n in range(count)]
        write_text(tmp_path / name, "\n".join(map(json.dumps, rows)))
        return tmp_path / name

    a, b = saved("a.jsonl", {0, 1}), saved("b.jsonl", range(1, 10))
    for folder, items in [("first", data), ("elsewhere", other)]:
        evaluate_predictions("screenspot-v2", items, a, tmp_path / folder, partial=False)
    changes = json.loads(cli("compare", "first", b, "--json").stdout)
    assert (changes["fixed"], changes["broken"], changes["p_value"]) == (8, 1, 20 / 512)
    assert [item["id"] for item in changes["broken_items"]] == ["screenspot_web_v2.json:0"]
    assert changes["groups"]["web/icon"]["difference"] == 0.7
    assert "B is worse" in cli("compare", b, "first/result.json").stdout
    assert compare_saved(a, b, "screenspot-v2", data).fixed == 8
    for arguments, cause in [
        ((a, b, None, None), "Add --benchmark"),
        ((tmp_path / "first", tmp_path / "elsewhere", None, None), "different items"),
        ((tmp_path / "first", saved("short.jsonl", (), 9), None, None), "different items"),
        ((tmp_path / "first", b, None, other), "holds other items"),
    ]:
        with pytest.raises(PointwrightError, match=cause):
            compare_saved(*arguments)
    with pytest.raises(PointwrightError, match="asks other questions"):
        evaluate_predictions("screenspot-v2", other, tmp_path / "first/predictions.jsonl", None, partial=False)

    (tmp_path / "first/predictions.source.json").unlink()  # As an earlier release left it.
    assert compare_saved(tmp_path / "first", b, None, data).fixed == 8


def test_one_dataset_of_a_mix_is_refused(screens, tmp_path):
    write_dataset(tmp_path / "extra", [screens[0]], {})
    unseen = write_dataset(tmp_path / "unseen", [screens[1]], {})
    run, (_, recipe) = Run(tmp_path / "runs/mixed"), load_recipe("smoke", ["data.mix=[{path: extra}]"])
    write_text(run.recipe, yaml.safe_dump(recipe.model_dump(mode="json")))
    manifest = Manifest.model_construct(data_sha256="of the mix")
    refuse_trained_on(read_dataset("heldout", unseen.folder), manifest, run)
    with pytest.raises(PointwrightError, match="extra shares 1 of its screens"):
        refuse_trained_on(read_dataset("heldout", screens.folder), manifest, run)
