"""Turns one of our functions into a script that stands alone, for a code node."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache

from services.locales import Phrase


def bundle(function: Callable[..., object]) -> str:
    """Return the function as `main`, after the source of every top-level name that it uses."""
    imports: set[str] = set()
    homes: dict[str, str] = {}
    parts: list[str] = []

    def include(module: str, name: str) -> None:
        node, text = _top_level(module).get(name, (None, ""))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("services."):
            include(node.module or "", name)
        elif isinstance(node, ast.ImportFrom):
            imports.add(f"from {node.module} import {name}")
        elif isinstance(node, ast.Import):
            imports.add(f"import {name}")
        elif isinstance(value := getattr(sys.modules[module], name, None), Phrase):
            parts.append(f"{name} = {tuple(value)!r}")  # the sandbox has no catalogue
        elif node and name not in homes:
            homes[name] = module
            for used in sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)}):
                include(module, used)
            parts.append(text)
        elif node and homes[name] != module:
            raise NameError(f"{module} and {homes[name]} both define {name}; rename one")

    include(function.__module__, function.__name__)
    parts[-1] = parts[-1].replace(f"def {function.__name__}(", "def main(", 1)
    head = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    return "\n\n\n".join([head, *dict.fromkeys(parts)]) + "\n"


@cache
def _top_level(module: str) -> dict[str, tuple[ast.stmt, str]]:
    """Map each name that a module defines or imports to its statement, with the comments above."""
    source = inspect.getsource(importlib.import_module(module))
    lines, start = source.split("\n"), 0
    found: dict[str, tuple[ast.stmt, str]] = {}
    for node in ast.parse(source).body:
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.Import() | ast.ImportFrom():
                names = [alias.name for alias in node.names]
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                names = [name.id for name in ast.walk(target) if isinstance(name, ast.Name)]
            case _:
                names = []
        text = "\n".join(lines[start : node.end_lineno]).strip()
        found |= dict.fromkeys(names, (node, text))
        start = node.end_lineno or start
    return found
