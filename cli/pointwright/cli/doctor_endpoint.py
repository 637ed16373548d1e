"""`doctor --endpoint`: finds the weights that a server should hold, and compares the two."""

from dataclasses import asdict
from typing import Any

from pointwright.cli.doctor import Finding
from pointwright.engines.connection import Connection
from pointwright.engines.remote import RemoteEngine
from pointwright.errors import PointwrightError, require_extra
from pointwright.grounding import GatewayGrounder, Grounder
from pointwright.models import Identity, Model, resolve_model
from pointwright.serve.parity_probes import Probe, probe_server


def check_endpoint(
    url: str, model_name: str | None, dialect: str | None, served_name: str | None, max_pixels: int | None
) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The findings, and each question with both answers."""
    require_extra("serve")
    grounder = Grounder.connect(url, dialect=dialect, served_name=served_name, max_pixels=max_pixels)
    served = grounder.identity
    model = _reference(served, model_name, max_pixels)
    if served.weights_sha256 not in (None, model.weights_sha256):
        message = f"The server's weights are not those in {model.name}. Serve that folder, or give another --model."
        return [Finding("parity", "fail", f"DRIFT. {message}")], []
    probes = ask_endpoint(url, grounder, model)
    from pointwright.serve.parity import compare

    parity = compare(model, probes)
    findings = [Finding("parity", "fail", f"DRIFT. {drift}") for drift in parity.drifts]
    findings = findings or [Finding("parity", "ok", f"{parity.summary}.")]
    if parity.unchecked:
        findings.append(Finding("parity", "note", f"Slight drift may pass, as {' and '.join(parity.unchecked)}."))
    if model.dialect.max_pixels != served.max_pixels:
        findings.append(
            Finding("parity", "note", f"Give --max-pixels {model.dialect.max_pixels} to ask it as it was trained.")
        )
    return findings, list(map(asdict, parity.rows))


def ask_endpoint(url: str, grounder: Grounder, model: Model) -> list[Probe]:
    gateway = grounder if isinstance(grounder, GatewayGrounder) else None
    return probe_server(RemoteEngine(Connection(url), grounder.identity.name), model.dialect, gateway)


def _reference(served: Identity, name: str | None, max_pixels: int | None) -> Model:
    """A gateway states its pixel budget. For a plain server it is the user's, or else the model's own."""
    budget = served.max_pixels if served.weights_sha256 else max_pixels
    try:
        return resolve_model(name or served.name, dialect=served.dialect, max_pixels=budget)
    except PointwrightError as error:
        if name:
            raise
        cause = str(error).partition(". ")[0]
        raise PointwrightError(
            f"The server's weights cannot be found here ({cause}). Give their folder or hub name with --model."
        ) from None
