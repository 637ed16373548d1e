import json
from importlib import metadata

from pointwright.cli import doctor


def test_a_machine_without_a_gpu_is_well(cli):
    done = cli("doctor", "--json")
    statuses = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert (done.returncode, statuses["gpu"], statuses["versions"], statuses["browser"]) == (0, "note", "ok", "ok")


def test_each_fault_gets_a_line_with_its_remedy(cli, fake_nvidia_smi, tmp_path):
    broken = fake_nvidia_smi("Failed to initialize NVML: Driver/library version mismatch", 18)
    done = cli("doctor", env=broken | {"POINTWRIGHT_CHROMIUM": str(tmp_path / "none")})
    gpu, browser = (line for line in done.stdout.splitlines() if line.startswith("FAIL"))
    assert done.returncode == 1
    assert "Install driver" in gpu
    assert "playwright install" in browser


def test_a_wrong_version_fails_and_a_missing_extra_does_not(monkeypatch):
    real = metadata.version

    def version(name):
        if name == "torch":
            raise metadata.PackageNotFoundError
        return real(name)

    monkeypatch.setattr(metadata, "version", version)
    assert (doctor._versions()[0], doctor._extras()[0]) == ("ok", "note")
    monkeypatch.setattr(metadata, "version", lambda name: "4.57.0" if name == "transformers" else real(name))
    status, message = doctor._versions()
    assert (status, message.count("transformers is 4.57.0")) == ("fail", 1)
