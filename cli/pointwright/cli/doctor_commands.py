"""`doctor` and its options."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option, Typer

from pointwright.cli.options import DialectName, Endpoint, MaxPixels, ServedName, needs_endpoint
from pointwright.cli.output import AsJson, show


def register(app: Typer) -> None:
    app.command(epilog="Example: pointwright doctor --endpoint http://127.0.0.1:8000")(doctor)


def doctor(
    endpoint: Endpoint = None,
    model: Annotated[
        str | None, Option(help="The folder or hub name of the weights that it should hold. Default: those it names.")
    ] = None,
    dialect: DialectName = None,
    served_name: ServedName = None,
    max_pixels: MaxPixels = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine, and that a server answers as transformers does."""
    needs_endpoint(endpoint, model=model, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
    from pointwright.cli.doctor import check_this_machine, describe
    from pointwright.cli.doctor_endpoint import check_endpoint

    served, answers = check_endpoint(endpoint, model, dialect, served_name, max_pixels) if endpoint else ([], [])
    findings = check_this_machine() + served
    ok = not any(finding.status == "fail" for finding in findings)
    report = {"ok": ok, "checks": list(map(asdict, findings))} | ({"answers": answers} if endpoint else {})
    show(report, describe(findings), as_json=as_json)
    if not ok:
        raise Exit(1)
