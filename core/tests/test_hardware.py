import os

import pytest

from pointwright.errors import PointwrightError
from pointwright.hardware import find_gpu, find_gpus

CARDS = (
    "0, GPU-aa, NVIDIA GeForce RTX 4090, 24564, 23552, 580.65.06, 8.9\n1, GPU-bb, Tesla T4, 15360, 15000, 580.1, 7.5"
)


@pytest.fixture
def smi(fake_nvidia_smi, monkeypatch):
    def install(output, code=0, visible="0"):
        monkeypatch.setenv("PATH", fake_nvidia_smi(output, code)["PATH"])
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return install


@pytest.mark.parametrize("visible", ["0", "0,1", "GPU-aa"])
def test_the_first_visible_card_is_used(smi, visible):
    smi(CARDS, visible=visible)
    assert (find_gpu().name, find_gpu().free_gib) == ("NVIDIA GeForce RTX 4090", 23)


def test_of_mixed_cards_the_best_is_used_by_cuda_too(smi, monkeypatch):
    smi("0, GPU-aa, GT 1030, 2048, 2000, 580.1, 6.1\n1, GPU-bb, RTX 4090, 24564, 23552, 580.1, 8.9")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert find_gpu().name == "RTX 4090"
    assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["CUDA_DEVICE_ORDER"]) == ("1", "PCI_BUS_ID")


@pytest.mark.parametrize(("visible", "name"), [(None, "B"), ("1,0", "A")])
def test_under_a_launcher_each_process_takes_its_own_card_and_hides_none(smi, monkeypatch, visible, name):
    smi("0, GPU-aa, A, 24564, 23552, 580.1, 8.9\n1, GPU-bb, B, 24564, 9000, 580.1, 8.9", visible=visible or "")
    monkeypatch.setenv("LOCAL_RANK", "1")
    if not visible:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert (find_gpu().name, os.environ.get("CUDA_VISIBLE_DEVICES")) == (name, visible)


def test_a_card_without_bf16_is_refused(smi):
    smi(CARDS, visible="1")
    with pytest.raises(PointwrightError, match="T4 has no bf16"):
        find_gpu()


def test_a_broken_driver_is_an_error_unless_the_cpu_was_asked_for(smi):
    smi("Failed to initialize NVML: Driver/library version mismatch", 18)
    with pytest.raises(PointwrightError, match="version mismatch"):
        find_gpu()
    smi("Failed", 18, visible="")
    assert find_gpu() is None


def test_a_card_with_no_driver_at_all_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert find_gpu(tmp_path) is None
    (tmp_path / "0000:01:00.0").mkdir()
    (tmp_path / "0000:01:00.0/vendor").write_text("0x10de\n")
    (tmp_path / "0000:01:00.0/class").write_text("0x030200\n")
    with pytest.raises(PointwrightError, match="nvidia-smi is not installed"):
        find_gpu(tmp_path)


def test_replicas_take_the_freest_cards_or_those_that_the_user_names(smi, monkeypatch):
    smi("\n".join(f"{i}, GPU-{i}, A, 24564, {free}, 580.1, 8.9" for i, free in enumerate([9000, 23000, 20000])))
    monkeypatch.setenv("POINTWRIGHT_CHOSEN_GPU", "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    find_gpu()  # Its choice of one card must not hide the others.
    assert [gpu.index for gpu in find_gpus(2)] == ["1", "2"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    assert [gpu.index for gpu in find_gpus(2)] == ["2", "0"]
    with pytest.raises(PointwrightError, match="2 can be used"):
        find_gpus(3)
