"""Fetches a published file, and keeps it only if it is the expected one."""

import hashlib
import ssl
import urllib.request
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError, URLError

import urllib3
from tqdm.auto import tqdm

from torch_geometric_hmn.utils.paths import PathLike, atomic_write

RETRIES = urllib3.Retry(
    4, backoff_factor=0.5, status_forcelist=(408, 429, 500, 502, 503, 504), retry_after_max=60
)
_NETWORK_ERRORS = URLError, HTTPException, ConnectionError, TimeoutError, ssl.SSLError


class Source(NamedTuple):
    """Where a raw file is published, and the SHA-256 of its bytes."""

    url: str
    sha256: str


def files_at(url: str, pattern: str, **hashes: str) -> dict[str, Source]:
    """The files of one published folder, by name: ``pattern`` with each key of ``hashes`` in it."""
    files = {pattern.format(part): sha256 for part, sha256 in hashes.items()}
    return {file: Source(f"{url}/{file}", sha256) for file, sha256 in files.items()}


def download(source: Source, path: PathLike, *, progress: bool = True) -> None:
    """Fetches a file. Nothing is left at ``path`` unless the whole file has the right hash."""
    # An HTTP client's own retries end where a streamed body begins, so they wrap the transfer.
    retries = RETRIES
    while True:
        try:
            return _transfer(source, path, progress)
        except _NETWORK_ERRORS as error:
            failure = OSError(f"Could not download {source.url} ({error}). {_remedy(path)}")
            answer = None
            if isinstance(error, HTTPError):
                answer = urllib3.HTTPResponse(headers=dict(error.headers), status=error.code)
                if not retries.is_retry("GET", error.code):
                    raise failure from error
            try:
                retries = retries.increment("GET", source.url, answer, error)
                retries.sleep(answer)
            except urllib3.exceptions.HTTPError:
                raise failure from error


def _transfer(source: Source, path: PathLike, progress: bool) -> None:
    digest = hashlib.sha256()
    with atomic_write(path) as file, urllib.request.urlopen(source.url, timeout=60) as response:
        size, hidden = response.length, None if progress else True
        with tqdm(
            desc=Path(path).name, total=size, unit="B", unit_scale=True, disable=hidden
        ) as bar:
            while chunk := response.read(1 << 18):
                digest.update(chunk)
                bar.update(file.write(chunk))
        if response.length:
            raise IncompleteRead(b"", response.length)
        if digest.hexdigest() != source.sha256:
            cause = (
                f"SHA-256 {digest.hexdigest()}, not {source.sha256}: it was cut off or has changed"
            )
            if size is None:  # without a stated size, only the hash shows a cut
                raise ConnectionError(f"it has {cause}")
            raise OSError(f"{source.url} has {cause}. {_remedy(path)}")


def _remedy(path: PathLike) -> str:
    return f"Fetch the file another way and put it at {path}."
