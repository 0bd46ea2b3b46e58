"""replik as users install it: outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image

from replik.ops.bench.service import environment_for, wait_for
from tests.services import edited, quick_settings, write_photos

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("core", "workers", "ops"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (["init"], ["add", "."], ["-c", "commit.gpgsign=false", "commit", "-m", "Sources"]):
        run(*git, *step)
    return folder


def install(requirement, venv):
    """A new environment that borrows this one's dependencies, but not its editable replik."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", requirement)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def listing(packages):
    return sorted(p.relative_to(packages) for p in packages.glob("replik/**/*.*") if p.suffix != ".pyc")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_installed_replik_compiles_once_and_serves(repository, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    packages = install(next(tmp_path.glob("*.whl")), tmp_path / "venv")
    assert listing(install(f"git+{repository.as_uri()}", tmp_path / "from-git")) == listing(packages)
    assert not any((packages / name).exists() for name in ("core", "workers", "ops", "tests"))

    settings = quick_settings(tmp_path, workers=1)
    [source] = write_photos(settings.folders[0], "source.jpg")
    (tmp_path / "copy.jpg").write_bytes(edited(Image.open(source)))
    replik, log = tmp_path / "venv/bin/replik", tmp_path / "log"
    outside = {
        "cwd": tmp_path,
        "env": environment_for(settings) | {"NUMBA_CACHE_DIR": str(tmp_path / "numba")},
    }

    def query():
        done = run(replik, "query", "copy.jpg", "--json", **outside)
        assert "Compiling" not in done.stderr
        return [match["path"] for match in json.loads(done.stdout)["matches"]]

    with log.open("w") as output, subprocess.Popen([replik, "up", "in"], stdout=output, **outside) as up:
        try:
            wait_for(lambda: up.poll() is not None or "1 picture" in log.read_text(), "the service", 900)
            assert query() == [os.fspath(source)]
        finally:
            up.terminate()
    assert (up.returncode, log.read_text().count("Compiling")) == (0, 1)
    assert query() == [os.fspath(source)]
