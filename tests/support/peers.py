"""Other people's programs, each in a virtual environment of its own, since their pins clash with ours."""

import hashlib
import subprocess
import sys

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin


def peer_environment(name, *requirements, python=sys.executable):
    """The folder of its executables. Installed once, and kept in the user's cache."""
    digest = hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]
    folder = user_cache_path("stocktake-peers", ensure_exists=True) / f"{name}-{digest}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            subprocess.run([find_uv_bin(), "venv", "--quiet", "--clear", "--python", python, folder], check=True)
            install = [find_uv_bin(), "pip", "install", "--quiet", "--python", folder / "bin/python", *requirements]
            subprocess.run(install, check=True)
            (folder / "installed").touch()
    return folder / "bin"
