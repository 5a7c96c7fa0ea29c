"""Tells one state of our own source from another, since a checkout changes without a new release number."""

import glob
import hashlib
from functools import cache
from pathlib import Path


@cache
def code_checksum() -> str:
    """A process that lives long asks as it loads, so that the answer is of the code that it runs."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for name in sorted(glob.glob("**/*.*", root_dir=root, recursive=True)):  # unlike Path.glob, it follows links
        digest.update((root / name).read_bytes() if name.endswith((".py", ".html", ".css", ".js")) else b"")
    return digest.hexdigest()
