"""The ranges, the pins and what is installed agree. If not: uv run --no-project pins/refresh.py"""

import ast
import importlib.metadata
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = ["redis", "rerank", "browser"]


def ranges(*groups):
    lines = [line for group in groups for line in PROJECT["dependency-groups"][group]]
    return [Requirement(line) for line in lines if isinstance(line, str)]


def pins(file):
    lines = (ROOT / file).read_text(encoding="utf-8").splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def versions(requirements):
    """A package may have one pin for each Python."""
    return {(canonicalize_name(pin.name), str(pin.specifier)[2:]) for pin in requirements}


def applies(requirement):
    return not requirement.marker or requirement.marker.evaluate({"extra": ""})


ALL = pins("pins/all.txt")
PINS = {
    "app": pins("requirements.txt"),
    "build": [Requirement(line) for line in PROJECT["build-system"]["requires"]],
    **{extra: pins(f"pins/{extra}.txt") for extra in EXTRAS},
}


@pytest.mark.parametrize("group", PROJECT["dependency-groups"])
def test_every_range_has_a_pin_within_it(group):
    pinned = versions(PINS.get(group, ALL))
    assert pinned <= versions(ALL)
    for wanted in ranges(group):
        found = [version for name, version in pinned if name == canonicalize_name(wanted.name)]
        fits = [version in wanted.specifier for version in found]
        assert any(fits) and (wanted.marker or all(fits)), wanted


def test_every_pin_is_one_version_and_no_address():
    assert [pin for pin in ALL if pin.url or [s.operator for s in pin.specifier] != ["=="]] == []


def test_the_installed_versions_are_the_pinned_ones():
    installed = {canonicalize_name(d.name): d.version for d in importlib.metadata.distributions()}
    pinned = dict(versions(filter(applies, ALL)))
    both = installed.keys() & pinned.keys()
    assert {name: installed[name] for name in both} == {name: pinned[name] for name in both}


def test_what_the_pinned_packages_need_is_pinned_too():
    names = dict(versions(filter(applies, PINS["app"])))
    needs = [Requirement(r) for name in names for r in importlib.metadata.requires(name) or ()]
    assert [r for r in needs if applies(r) and canonicalize_name(r.name) not in names] == []


def test_every_imported_package_is_declared():
    files = [ROOT / "app.py", *ROOT.glob("services/**/*.py"), *ROOT.glob("pages/**/*.py")]
    imported = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    imported -= {*sys.stdlib_module_names, "services", "pages"}
    imported.discard("httpx")  # loaded only where something else has installed it
    declared = {canonicalize_name(wanted.name) for wanted in ranges("app", *EXTRAS)}
    packages = importlib.metadata.packages_distributions()
    owners = {name: set(map(canonicalize_name, packages.get(name, [name]))) for name in imported}
    assert [name for name in imported if not owners[name] & declared] == []
