"""The manual covers the product, and its examples run."""

import json
import re
import shlex
import subprocess

import pytest
import typer.main
import yaml

from chalicelib.api.routing import load_routes
from chalicelib.cli.main import load_commands
from chalicelib.integrations.kinds import parse_settings
from tests.support.commands import column, tables
from tests.support.environment import ADMIN_KEY
from tests.support.processes import ROOT, STOCKTAKE, environment

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
MANUAL = "\n".join(PAGES.values())


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(group=None, prefix="stocktake"):
    for name, command in (group or typer.main.get_command(load_commands())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_is_documented_and_has_an_example():
    assert [name for name, command in commands() if name not in MANUAL or "Example" not in command.help] == []


def test_every_route_is_documented():
    def general(text):
        return re.sub(r"\{\w+\}", "{}", re.sub(r"(json|csv|excel)-job", "{}-job", text))

    # A page that lists the Core API may leave its base out, and may write `{types}` for each collection of types.
    manual = general(MANUAL)
    paths = {general(found.path) for found in load_routes() if found.handler.__module__.startswith("chalicelib.api.")}
    collections = r"^/(\w+Types|statuses|roles|users|userGroups)(?=/)"
    spellings = {path: (short := path.removeprefix("/rest/2.0"), re.sub(collections, "/{}", short)) for path in paths}
    assert sorted(path for path, ways in spellings.items() if not any(way in manual for way in ways)) == []


def test_every_command_in_the_manual_exists_with_its_options():
    known = {
        name: {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}
        for name, command in commands()
    }
    lines = re.findall(r"(?:^|\$ |`)(stocktake [a-z][^`|#\n]*)", MANUAL, re.MULTILINE)
    assert len(lines) > 50

    for line in lines:
        options = {word.partition("=")[0] for word in line.split() if word.startswith("--")} - {"--help"}
        named = [name for name in known if f"{line} ".startswith(f"{name} ") or name.startswith(f"{line.strip()} ")]
        assert any(options <= known[name] for name in named), line


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            page = (path.parent / target).resolve() if target else path
            headings = {
                re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
                for line in PAGES.get(page, "").splitlines()
                if line.startswith("#")
            }
            assert page.exists() and (not anchor or anchor in headings), (path.name, target, anchor)


def test_the_manual_s_integrations_are_valid():
    files = [
        yaml.load(block, yaml.BaseLoader)
        for block in blocks(MANUAL, "yaml")
        if re.search("^integrations:", block, re.MULTILINE)
    ]

    kinds = {type(parse_settings(entry)) for file in files for entry in file["integrations"].values()}

    assert len(kinds) == 4


def shell(script, folder, **variables):
    function = f'stocktake() {{ {shlex.join(STOCKTAKE)} "$@"; }}\n'
    done = subprocess.run(
        ["bash", "-ec", function + script], cwd=folder, env=environment(**variables), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("page", "printed"), [("sync-cycles", "FINALIZATION"), ("review", "added"), ("api", "stk_")])
def test_a_page_s_shell_examples_run(server, tmp_path, page, printed):
    (tmp_path / "tables.json").write_text(json.dumps(tables("orders")))
    (tmp_path / "columns.json").write_text(json.dumps([column("orders>id", "orders")]))
    script = "".join(blocks(PAGES[ROOT / f"docs/{page}.md"], "sh")).replace("curl ", "curl --fail-with-body ")

    assert printed in shell(script, tmp_path, STOCKTAKE_URL=server.url, STOCKTAKE_KEY=ADMIN_KEY)
