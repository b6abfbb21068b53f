"""Fetching a data set's files into the cache."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from foretell.base.errors import ForetellError
from foretell.base.progress import notice, track
from foretell.data.datasets.catalogue import PublishedFile

ORIGIN = "https://raw.githubusercontent.com"


class _Budget:
    """Takes the place of pooch's progress bar, to stop a download that runs past the file's known size."""

    def __init__(self, size: int) -> None:
        self.total = 0
        self._left = 4 * size + (1 << 20)  # pooch counts each piece that arrives as a whole chunk

    def update(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise OverflowError

    def reset(self) -> None:
        self._left = sys.maxsize  # the download is over

    def close(self) -> None:
        """Nothing is held open."""


def fetch(name: str, originals: Sequence[PublishedFile], cache: str | os.PathLike[str] | None) -> list[Path]:
    """The checked files of a data set, which are downloaded unless the cache has them."""
    import pooch

    root = cache or os.environ.get("FORETELL_CACHE") or pooch.os_cache("foretell")
    folder = Path(root).expanduser() / name
    host = os.environ.get("FORETELL_MIRROR", ORIGIN).rstrip("/")
    lacking = [
        original
        for original in originals
        if not (path := folder / original.saved_as).is_file() or pooch.file_hash(path) != original.sha256
    ]
    if lacking:
        notice(f"Downloading {name} ({sum(file.size for file in lacking) / 1e6:.1f} MB) to {folder}.")
    for index, original in enumerate(track(lacking, f"Downloading {name}")):
        url = f"{host}/{original.origin}"
        downloader = pooch.HTTPDownloader(progressbar=_Budget(original.size), timeout=20)
        logger = pooch.get_logger()
        level = logger.level
        logger.setLevel("WARNING")
        try:
            pooch.retrieve(url, original.sha256, original.saved_as, folder, downloader=downloader)
        except (OSError, ValueError, OverflowError) as error:
            steps = "".join(f"\n  {host}/{file.origin}\n    as {folder / file.saved_as}" for file in lacking[index:])
            cause = _cause(error, folder / original.saved_as)
            raise ForetellError(f"Cannot download {name}: {cause}. To load it offline, save:{steps}") from error
        finally:
            logger.setLevel(level)
    return [folder / original.saved_as for original in originals]


def _cause(error: Exception, path: Path) -> str:
    response = getattr(error, "response", None)
    if isinstance(error, OverflowError):
        cause = f"what arrives as {path.name} is larger than the published file"
    elif not isinstance(error, OSError):
        cause = f"what arrived as {path.name} does not have the published sha256"
    elif response is not None:
        cause = f"the server answered {response.status_code} for {path.name}"
    else:
        cause = error.strerror if error.filename and error.strerror else "the server cannot be reached"
    return cause + (f", and the copy at {path} has the wrong sha256" if path.is_file() else "")
