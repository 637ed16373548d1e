"""Our side of the training benchmark: the shipped trainer, in a process of its own."""

from pathlib import Path

from train_job import Job, Outcome, Step, versions_with

from pointwright.dataset import Dataset
from pointwright.models import resolve_model
from pointwright.train.loop import train
from pointwright.train.mixture import Ingredient
from pointwright.train.settings import TrainSettings


def main(job: Job) -> None:
    base = resolve_model(job.model, max_pixels=job.max_pixels)
    mixture = [Ingredient(Dataset(Path(job.data)))]
    summary = train(base, mixture, TrainSettings(**job.settings), job.tuned, Path(job.out) / "workspace")
    steps = [Step(step.seconds, step.targets, step.loss) for step in summary.steps]
    Outcome(summary.trainable, versions_with("pointwright"), steps).write(job.outcome)


if __name__ == "__main__":
    main(Job.given())
