"""docs/reference/architecture.md is true of the folders."""

import re
import tomllib

from tests.conftest import ROOT

PAGE = (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")


def test_every_file_and_folder_that_it_names_exists():
    paths = [path for top in ("services", "pages", "tests") for path in (ROOT / top).rglob("*")]
    known = [path.as_posix() for path in (*paths, *ROOT.iterdir())]
    named = re.findall(r"`([\w/]+\.py|[\w/]+(?=/`))", PAGE)
    assert "answering/modes/fast.py" in named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in known)] == []


def test_it_lists_the_layers_in_the_order_that_is_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    enforced = [name for layer in layers for name in layer.split(" | ")]
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", PAGE.partition("## One question")[0]))
    assert [name for name in re.findall(r"`(\w+)/?`", first_cells) if name in enforced] == enforced
