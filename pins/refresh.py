"""Write every pin from the ranges in pyproject.toml: uv run --no-project pins/refresh.py

A pin that still fits its range stays. Add --upgrade to take the newest of everything, or
--upgrade-package NAME for one package. Then run the tests.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = ROOT / "pyproject.toml"
ALL = "pins/all.txt"
GROUP_FILES = {
    "app": "requirements.txt",
    "redis": "pins/redis.txt",
    "browser": "pins/browser.txt",
    "rerank": "pins/rerank.txt",
}


def resolve(*options: str) -> str:
    """Return pins that hold for every supported Python and system."""
    command = ["uv", "pip", "compile", "--universal", "--python-version=3.11", "--no-annotate"]
    command += ["--custom-compile-command=uv run --no-project pins/refresh.py", *options]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(done.returncode)  # uv has said why
    return done.stdout


def main() -> None:
    project = PROJECT.read_text(encoding="utf-8")
    groups = [f"--group={name}" for name in tomllib.loads(project)["dependency-groups"]]
    resolve(*groups, f"--output-file={ALL}", *sys.argv[1:])

    for group, file in GROUP_FILES.items():
        pins = resolve(f"--group={group}", f"--constraints={ALL}")
        (ROOT / file).write_text(pins, encoding="utf-8", newline="\n")

    # Installers read the build backend from pyproject.toml alone.
    backend = resolve("--group=build", f"--constraints={ALL}", "--no-header").splitlines()
    requires = "requires = [\n" + "".join(f'    "{pin}",\n' for pin in backend) + "]"
    project = re.sub(r"(?ms)^requires = \[.*?^\]", requires, project, count=1)
    PROJECT.write_text(project, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
