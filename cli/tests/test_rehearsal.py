from dataclasses import replace

import pytest

from pointwright.cli import rehearsal
from pointwright.cli.recipes import load_recipe
from pointwright.cli.runs import Run
from pointwright.errors import PointwrightError
from pointwright.models import resolve_model


def test_a_broken_link_stops_the_run_before_its_data_and_a_pass_is_not_repeated(tiny_smol, tmp_path, capfd):
    run = Run(tmp_path)
    recipe = load_recipe("smoke", [f"model.base={tiny_smol}", "rehearse=true"])[1]
    base = recipe.model.resolve()
    broken = recipe.model_copy(update={"data": load_recipe("smoke", ["data.mix=[{path: nowhere}]"])[1].data})
    with pytest.raises(PointwrightError, match=r"rehearsal failed.*nowhere.*rehearse=false"):
        rehearsal.rehearse_if_due(broken, base, run)
    assert not list(tmp_path.iterdir())

    rehearsal.rehearse_if_due(recipe, base, run)
    said = capfd.readouterr()
    assert "12 replies are the same as transformers'" in said.err
    assert (said.out, [path.name for path in tmp_path.iterdir()]) == ("", [".rehearsed"])
    rehearsal.rehearse_if_due(recipe, base, run)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("overrides", "wanted"),
    [
        ([], True),
        (["data.screens=20", "data.demonstrations=0"], False),
        (["train.minutes=5"], False),
        (["rehearse=false"], False),
    ],
)
def test_only_long_gpu_runs_are_rehearsed(tiny_smol, tmp_path, fake_nvidia_smi, monkeypatch, overrides, wanted):
    with (tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(8 * 2**30)
    base, recipe = replace(resolve_model(tiny_smol), folder=tmp_path), load_recipe("gpu", overrides)[1]
    assert not rehearsal.is_wanted(recipe, base)
    for key, value in fake_nvidia_smi("0, GPU-a, Card, 24564, 24000, 580.1, 8.9").items():
        monkeypatch.setenv(key, value)
    assert rehearsal.is_wanted(recipe, base) == (wanted and bool(rehearsal.find_spec("vllm")))


def test_a_rehearsal_records_one_episode_and_scores_no_task(tiny_smol):
    recipe = load_recipe("gpu", ["data.demonstrations=500", "eval.task_seeds=5"])[1]
    short = rehearsal._shortened(recipe, resolve_model(tiny_smol))
    assert (short.data.demonstrations, short.data.validation_demonstrations, short.eval.task_seeds) == (1, 0, 0)


def test_the_key_does_not_make_another_run():
    assert load_recipe("gpu", ["rehearse=false"])[1].differences(load_recipe("gpu")[1]) == []
    with pytest.raises(PointwrightError, match="auto, true and false"):
        load_recipe("gpu", ["rehearse=maybe"])
