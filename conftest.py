"""Runs before `tests/conftest.py` imports anything."""

import os
import sys
from pathlib import Path

# Many containers forbid .pyc files beside the source, and uv compiles none when it installs. Each
# process that a test starts would then compile every library anew, for many seconds.
if sys.dont_write_bytecode:
    sys.pycache_prefix = str(Path(__file__).parent / ".pytest_cache" / "bytecode")
    sys.dont_write_bytecode = False
    os.environ["PYTHONPYCACHEPREFIX"] = sys.pycache_prefix
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
