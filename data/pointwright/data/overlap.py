"""Refuses training data that shares screens with what the model will be scored on."""

from collections.abc import Sequence

from pointwright.data.benchmarks import Benchmark, Shot
from pointwright.dataset import Dataset
from pointwright.errors import PointwrightError
from pointwright.geometry import Size
from pointwright.images import fingerprint, image_size, load_image


def refuse_overlap(
    training: Sequence[Dataset], benchmarks: Sequence[Benchmark], remedy: str = "Take them out of the training data."
) -> None:
    for dataset in training:
        sizes: set[Size] = set()
        ids: dict[str, str] = {}
        for table in dataset.tables(["id", "width", "height", "fingerprint"]):
            column = table.to_pydict()
            sizes.update(map(Size, column["width"], column["height"]))
            ids.update(zip(column["fingerprint"], column["id"], strict=True))
        for benchmark in benchmarks:
            shared = [ids[print_] for shot in benchmark.shots if (print_ := _fingerprint(shot, sizes)) in ids]
            if shared:
                raise PointwrightError(
                    f"{dataset.folder} shares {len(shared)} of its screens with the evaluation set {benchmark.name} "
                    f"(first: {shared[0]}), so the score would mean nothing. {remedy}"
                )


def _fingerprint(shot: Shot, sizes: set[Size]) -> str:
    if shot.fingerprint:
        return shot.fingerprint
    size = shot.size or image_size(shot.source())
    return fingerprint(load_image(shot.source())) if size in sizes else ""  # Decoding is the slow part.
