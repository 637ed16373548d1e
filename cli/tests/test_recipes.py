import pytest

from pointwright.cli import runs
from pointwright.cli.recipes import load_recipe, shipped_recipes
from pointwright.errors import PointwrightError


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_loads_and_survives_being_saved(name, tmp_path):
    _, recipe = load_recipe(name)
    with runs.claim_run(name, recipe, tmp_path, last_output="model") as run:
        assert load_recipe(str(run.recipe))[1] == recipe


def test_overrides_are_typed():
    _, recipe = load_recipe("smoke", ["train.learning_rate=1e-5", "data.viewport=[800x600, 640x480]", "data.scale=2"])
    assert (recipe.train.learning_rate, recipe.data.viewport[1], recipe.data.scale) == (1e-5, (640, 480), (2,))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=2", "unknown key `train.epoch`. Use `train.epochs`"),
        ("train.epochs=0", "nothing is trained"),
        ("train.epochs=-1", "`train.epochs` is -1"),
        ("rounds.minutes=5", "Set rounds.count"),
        ("rounds.count=2", "Set data.validation_screens"),
        ("data.viewport=wide", "like 1920x1080"),
        ("eval.benchmarks=[other]", "'heldout'"),
        ("epochs", "key=value"),
    ],
)
def test_a_bad_override_is_explained(override, message):
    with pytest.raises(PointwrightError, match=message):
        load_recipe("smoke", [override])


def test_a_repeated_section_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text(shipped_recipes()["smoke"].read_text() + "train:\n  epochs: 3\n")
    with pytest.raises(PointwrightError, match="`train` is given twice"):
        load_recipe(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("mebibytes", "name"), [(81559, "gpu-80gb"), (23028, "gpu"), (16376, "gpu-16gb"), (12288, "demo")]
)
def test_auto_picks_by_gpu_memory_and_says_why(fake_nvidia_smi, monkeypatch, capsys, mebibytes, name):
    for key, value in fake_nvidia_smi(f"0, GPU-a, Card, {mebibytes}, 9000, 580.1, 8.9").items():
        monkeypatch.setenv(key, value)
    assert load_recipe("auto")[0] == name
    assert "because the Card has" in capsys.readouterr().err


def test_only_an_idle_unfinished_run_of_the_same_recipe_is_entered_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def claim(*overrides, out=None):
        with runs.claim_run("demo", load_recipe("demo", overrides)[1], out, last_output="model") as run:
            return run.folder.name

    with runs.claim_run("demo", load_recipe("demo")[1], None, last_output="model"):
        assert claim() == "demo-2"
    assert (claim(), claim("train.tokens_per_batch=999"), claim("train.seed=2")) == ("demo", "demo", "demo-3")
    with pytest.raises(PointwrightError, match=r"with another data\.screens, train\.seed\."):
        claim("train.seed=2", "data.screens=1", out=runs.RUNS / "demo")
    (tmp_path / "runs/demo/model").mkdir()
    assert claim() == "demo-2"


def test_a_run_refused_at_once_leaves_its_folder_free_for_the_remedy(cli, tiny_smol):
    def refusal(*overrides):
        return cli("train", "smoke", f"model.base={tiny_smol}", *overrides, "--out", "mine").stderr.splitlines()[-1]

    assert "GiB of disk" in refusal("data.screens=1000000000000")
    assert "GiB of disk" in refusal("data.screens=999999999999")


def test_the_trained_model_wins_over_the_demos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PointwrightError, match="make train"):
        runs.default_model()
    (tmp_path / "runs/demo/model").mkdir(parents=True)
    assert runs.default_model() == "runs/demo/model"
    (tmp_path / "runs/gpu/model").mkdir(parents=True)
    runs.remember(runs.Run(runs.RUNS / "gpu"))
    (tmp_path / "runs/demo-2/model").mkdir(parents=True)
    assert runs.default_model() == "runs/gpu/model"
