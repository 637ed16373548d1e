import httpx2
import pytest

from pointwright.models import resolve_model
from pointwright.serve.server import serving


@pytest.fixture(scope="session")
def one_tile_model(tiny_smol):
    return resolve_model(tiny_smol, max_pixels=512 * 512)


@pytest.fixture(scope="session")
def server(one_tile_model):
    with serving(one_tile_model) as running:
        yield running


@pytest.fixture(scope="session")
def gateway(server):
    """A client of the shared server."""
    with httpx2.Client(base_url=server.url, timeout=60) as client:
        yield client
