#!/usr/bin/env python3
"""Sets replik up in .venv when that is needed, and runs it. Needs only Python 3.11+ and a network.

python3 run.py up FOLDER        any replik command
python3 run.py test [OPTIONS]   the tests, with pytest's options
python3 run.py lint             style, types and the rules on imports
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
EXTRAS = {"test": "test", "lint": "lint,test", "bench": "bench"}


def call(*command):
    if status := subprocess.call([os.fspath(word) for word in command], cwd=ROOT):
        sys.exit(status)


def install(extras):
    """Installs into .venv, unless that was done already for this pyproject.toml at this place."""
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    receipt = VENV / f".installed-{extras or 'base'}"
    if receipt.exists() and receipt.read_text() == wanted:
        return
    print(f"Installing replik into {VENV}. This takes a minute or two, once.", file=sys.stderr)
    if not (BIN / "python").exists():
        call(sys.executable, "-m", "venv", VENV)
    if not (BIN / "pip").exists():  # made by another tool, or left half made
        call(BIN / "python", "-m", "ensurepip", "--default-pip")
    target = f".[{extras}]" if extras else "."
    call(
        BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target
    )
    receipt.write_text(wanted)


def lint():
    # mypy cannot follow the mapping by which core/ installs as replik.core, but it follows these links.
    package = ROOT / "build" / "typing" / "replik"
    package.mkdir(parents=True, exist_ok=True)
    for name in ("core", "workers", "ops"):
        if not (package / name).is_symlink():
            (package / name).symlink_to(Path("..", "..", "..", name))
    call(BIN / "ruff", "check", ".")
    call(BIN / "ruff", "format", "--check", ".")
    call(BIN / "mypy")
    call(BIN / "lint-imports")


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what an older Python meets first)
        sys.exit("replik needs Python 3.11 or newer.")
    if not arguments:
        sys.exit(__doc__)
    install(EXTRAS.get(arguments[0], ""))
    if arguments[0] == "lint":
        lint()
    elif arguments[0] == "test":
        # Two at once, since the tests of the service mostly wait.
        call(BIN / "python", "-P", "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *arguments[1:])
    else:
        # In place of this process, so that signals reach the service itself.
        os.execv(BIN / "python", [os.fspath(BIN / "python"), "-P", "-m", "replik.ops.cli", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
