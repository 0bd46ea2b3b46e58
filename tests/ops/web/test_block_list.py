"""Runs docs/block-list.md as it is written."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from replik.ops.bench.service import environment_for
from replik.ops.service.supervisor import READY
from tests.ops.web.conftest import require
from tests.pictures import jpeg
from tests.services import edited, new_photo, quick_settings

PAGE = (Path(__file__).parents[3] / "docs" / "block-list.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_an_upload_service_can_follow_the_page(tmp_path):
    require("curl")
    banned = new_photo()
    files = {"banned.jpg": jpeg(banned), "upload.jpg": edited(banned), "harmless.jpg": jpeg(new_photo())}
    for name, data in (files | {"broken.jpg": b"junk"}).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "screen.py").write_text(*blocks("python"))
    environment = environment_for(quick_settings(tmp_path, folders=[]))
    environment |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    start, *steps = blocks("sh")
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-c", f"exec {start}"], **options) as service:
        try:
            assert any(READY in line for line in service.stdout)
            script = "echo\n".join(steps)
            output = subprocess.run(["sh", "-eu", "-c", script], check=True, **options).stdout
        finally:
            service.send_signal(signal.SIGINT)
            service.communicate()
    added, found, *decisions, removed = filter(None, output.splitlines())
    [match] = json.loads(found)["matches"]
    assert (match["key"], match["verdict"], match["metadata"]) == (
        "case-1042",
        "replica",
        {"reason": "takedown"},
    )
    assert decisions == blocks("text")[0].splitlines()
    assert json.loads(removed)["removed"] == [json.loads(added)["entry"]]
