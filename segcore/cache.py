"""Where downloads and computed features are kept. Everything there can be deleted at any time."""

import os
from pathlib import Path

import pooch


def cache_folder() -> Path:
    """`SEGCORE_CACHE`, or the system's cache folder for this package. It may not exist yet."""
    return Path(os.environ.get("SEGCORE_CACHE") or pooch.os_cache("segcore")).expanduser()
