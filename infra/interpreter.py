"""Finds or fetches the Python that Lambda runs. Bytecode is valid for one minor version only."""

import os
import shutil
import subprocess
from pathlib import Path

from platformdirs import user_cache_path
from uv import find_uv_bin

from chalicelib.errors import NotFound
from infra.fragments.functions import PYTHON


def lambda_python() -> Path:
    conda_prefix = user_cache_path("stocktake") / f"python{PYTHON}"
    if found := _installed(conda_prefix):
        return found
    print(f"Fetching Python {PYTHON}")
    if conda := shutil.which("micromamba") or shutil.which("conda"):
        creation = ["create", "--yes", "--quiet", "--prefix", str(conda_prefix), "--channel", "conda-forge"]
        subprocess.run([conda, *creation, f"python={PYTHON}"], check=False)
    if not _installed(conda_prefix):
        subprocess.run([find_uv_bin(), "python", "install", "--no-bin", PYTHON], check=False)
    if found := _installed(conda_prefix):
        return found
    raise NotFound(
        f"The package is compiled with Python {PYTHON}, which is not installed and could not be fetched. Install it "
        f"(from python.org, or with: pyenv install {PYTHON}) so that python{PYTHON} is on the PATH, and try again."
    )


def _installed(conda_prefix: Path) -> Path | None:
    # pyenv's shims answer only for the version that is selected.
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [*pyenv.glob(f"versions/{PYTHON}.*/bin"), conda_prefix / "bin", os.environ.get("PATH", "")]
    search = subprocess.run(
        [find_uv_bin(), "python", "find", "--no-project", "--system", f"cpython@{PYTHON}"],
        env={**os.environ, "PATH": os.pathsep.join(map(str, folders))},
        capture_output=True,
        text=True,
        check=False,
    )
    return Path(search.stdout.strip()) if search.returncode == 0 else None
