"""`calibrate`: fit a stored model's confidence, and write it into the manifest."""

from pathlib import Path
from random import Random

from pointwright.cli.preflight import check_machine
from pointwright.cli.runs import Run, default_model
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.models import resolve_model

_NOT_FOR_CALIBRATION = {"train": "trained", "app-train": "trained", "heldout": "scored", "app": "scored"}


def recalibrate(name: str | None, data: Path | None) -> dict[str, object]:
    check_machine(training=True)
    model = resolve_model(name or default_model())
    if model.manifest is None or model.revision is not None:
        raise PointwrightError(f"{model.name} is not a folder that Pointwright tuned, so it cannot keep a calibration.")
    run = Run(model.folder.parent)
    if data is None and not run.data("validation").is_dir():
        raise PointwrightError(f"{model.name} has no validation screens beside it. Pass --data DIR, a dataset.")
    dataset = Dataset(data or run.data("validation"))
    used = {
        Dataset(run.data(split)).sha256: use for split, use in _NOT_FOR_CALIBRATION.items() if run.data(split).is_dir()
    }
    if use := (used | {model.manifest.data_sha256: "trained"}).get(dataset.sha256):
        raise PointwrightError(f"The model is {use} on {dataset.folder}. Calibrate it on other screens.")
    from pointwright.train.calibrating import FEWEST_TARGETS, calibrate

    calibration = calibrate(model, (dataset[index] for index in Random(0).sample(range(len(dataset)), len(dataset))))
    if calibration is None:
        raise PointwrightError(f"{dataset.folder} has fewer than {FEWEST_TARGETS} targets to ask. Give more screens.")
    model.manifest.with_calibration(calibration).write(model.folder)
    return {"model": model.name, "data": str(dataset.folder), "targets": calibration.targets}
