"""Downloads from the Hugging Face hub: retried with backoff, and served from the cache when offline."""

import os
from collections.abc import Sequence
from pathlib import Path

import httpx2
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from pointwright.errors import PointwrightError, first_line


def download(name: str, patterns: Sequence[str], *, kind: str = "model", revision: str | None = None) -> Path:
    """The cached folder that holds the repository's files matching `patterns`."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import errors, snapshot_download  # Slow to import, and seldom needed.

    retrying = Retrying(
        retry=retry_if_exception(_may_pass), wait=wait_exponential(), stop=stop_after_attempt(4), reraise=True
    )
    try:
        return Path(
            retrying(lambda: snapshot_download(name, repo_type=kind, revision=revision, allow_patterns=[*patterns]))
        )
    except errors.GatedRepoError:
        raise PointwrightError(f"{name} is gated. Accept its terms on the hub, then run `hf auth login`.") from None
    except errors.RevisionNotFoundError:
        raise PointwrightError(f"{name} has no revision {revision}. Check the revision.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise PointwrightError(
            f"{name} is neither a folder nor a {kind} on the hub. Check the name; if it is private, "
            "run `hf auth login`."
        ) from None
    except (errors.LocalEntryNotFoundError, errors.XetDownloadError, httpx2.HTTPError) as error:
        raise PointwrightError(
            f"Cannot download {name} from the hub ({first_line(error.__cause__ or error)}), and it is not "
            "cached. Check the name and the network, or give a local folder."
        ) from None


def at_hand(name: str, revision: str | None) -> Path | None:
    """A model's folder, if that is what `name` is or the cache has it. The hub is not asked."""
    if Path(name).is_absolute():
        return Path(name) if Path(name).is_dir() else None
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _may_pass(error: BaseException) -> bool:
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    if response is not None:
        return bool(response.status_code == 429 or response.status_code >= 500)
    return isinstance(error, httpx2.TransportError) or isinstance(cause, httpx2.TransportError)
