"""The manual's pages, and a reader who types what they show."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.support.processes import ROOT, STOCKTAKE, environment

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Ids and times, which differ from run to run.
_PASSING = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_PREAMBLE = f"""
set -o pipefail
stocktake() {{ {shlex.join(STOCKTAKE)} "$@"; }}
curl() {{ command curl --fail-with-body --no-progress-meter "$@"; }}
"""


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def steady(text):
    return _PASSING.sub("*", text)


class Reader:
    """Works in a folder of their own, on the store or service that the variables name."""

    def __init__(self, folder, **variables):
        self.folder, self._environment = folder, environment(**variables)

    def save(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def save_example(self, block, addresses=None):
        """Under the name in its first line, with `addresses` that lead to the test's own sources."""
        for shown, real in (addresses or {}).items():
            assert shown in block
            block = block.replace(shown, real)
        self.save(block.splitlines()[0].removeprefix("# "), block)

    def run(self, *scripts):
        """What they print. Every command must succeed."""
        done = self._shell("set -e\n" + "\n".join(scripts))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, transcript):
        """Each command must print what the transcript shows, where `...` stands for anything."""
        status = 0
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
            if command == "echo $?":
                assert shown == f"{status}\n"
                status = 0
            elif command.startswith("cat "):
                self.save(command.removeprefix("cat "), shown)
            else:
                assert status == 0
                done = self._shell(command)
                status, printed = done.returncode, steady(done.stdout + done.stderr)
                assert shown == "...\n" or printed == steady(shown), f"$ {command}\n{printed}"
        assert status == 0

    def _shell(self, script):
        for program in ("curl", "jq", "sqlite3"):
            if f"{program} " in script and not shutil.which(program):
                pytest.skip(f"{program} is not installed")
        command = ["bash", "-c", _PREAMBLE + script]
        return subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
