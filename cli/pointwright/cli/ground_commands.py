"""`ground` and `calibrate`, and their options."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pointwright.cli.options import (
    DEFAULT_PORT,
    DialectName,
    Endpoint,
    MaxPixels,
    ModelName,
    ServedName,
    ServerPort,
    ZoomChoice,
    at_most_one,
    needs_endpoint,
)
from pointwright.cli.output import AsJson, show, table
from pointwright.errors import PointwrightError
from pointwright.examples import Answer

_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def register(app: Typer) -> None:
    app.command(epilog='Example: pointwright ground shot.png "the Save button" --draw marked.png')(ground)
    app.command(epilog="Example: pointwright calibrate runs/demo/model --data runs/my-screens")(calibrate)


def ground(
    image: Annotated[Path, Argument(help="A screenshot.")],
    instructions: Annotated[list[str], Argument(help="What to find.")],
    model: ModelName = None,
    endpoint: Endpoint = None,
    dialect: DialectName = None,
    served_name: ServedName = None,
    max_pixels: MaxPixels = None,
    zoom: ZoomChoice = None,
    draw: Annotated[Path | None, Option(help="Save the screenshot with the answers marked.")] = None,
    port: ServerPort = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Print the pixel that each instruction names."""
    from contextlib import nullcontext
    from dataclasses import asdict

    from pointwright.cli.servers import find_model, grounder_for
    from pointwright.files import staged
    from pointwright.grounding import Grounder, check_instructions
    from pointwright.grounding.drawing import draw_answers
    from pointwright.images import load_image
    from pointwright.progress import say

    at_most_one(model=model, endpoint=endpoint)
    needs_endpoint(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
    check_instructions(instructions)
    screenshot = load_image(image)
    if draw:
        _check_picture(draw, image)
    with (
        nullcontext(Grounder.connect(endpoint, dialect=dialect, served_name=served_name, max_pixels=max_pixels))
        if endpoint
        else grounder_for(find_model(model), port)
    ) as grounder:
        answers = grounder.locate_all(screenshot, instructions, zoom=zoom)
    if draw:
        with staged(draw) as draft:
            draw_answers(screenshot, answers).save(draft, _PICTURE_FORMATS[draw.suffix.lower()])
    if not grounder.calibrated:
        say("This model's confidence is not calibrated: it only ranks answers.")
    pairs = list(zip(instructions, answers, strict=True))
    results = [{"instruction": text, "found": answer.found, **asdict(answer)} for text, answer in pairs]
    # The picture's marks carry these numbers.
    rows = {f"{number}. {text}" if draw else text: _line(answer) for number, (text, answer) in enumerate(pairs, 1)}
    show({"results": results, "calibrated": grounder.calibrated}, table(rows), as_json=as_json)


def calibrate(
    model: Annotated[str | None, Argument(help="A tuned model's folder. Default: the last one trained.")] = None,
    data: Annotated[Path | None, Option(help="A dataset. Default: the validation screens of the model's run.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a tuned model's confidence again, such as on your own screens."""
    from pointwright.cli.recalibration import recalibrate

    summary = recalibrate(model, data)
    show(summary, table(summary), as_json=as_json)


def _check_picture(picture: Path, screenshot: Path) -> None:
    if picture.suffix.lower() not in _PICTURE_FORMATS or picture.is_dir():
        raise PointwrightError(f"--draw {picture} does not name a picture. End it in .png, .jpg or .webp.")
    if picture.exists() and picture.samefile(screenshot):
        raise PointwrightError(f"--draw {picture} would overwrite the screenshot. Choose another name.")


def _line(answer: Answer) -> str:
    place = "{}, {}".format(*answer.point) if answer.point else answer.status
    return place if answer.confidence is None else f"{place:12}  confidence {answer.confidence:.2f}"
