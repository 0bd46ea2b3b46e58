"""The commands of the picture desk's page and the leak check's, run as they are written."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

from replik.core import Index
from replik.ops.bench.service import environment_for, wait_for
from replik.ops.reports.duplicates import WRITERS, Report
from tests.pictures import jpeg, photo
from tests.services import edited, quick_settings, replik

DOCS = Path(__file__).parents[2] / "docs"
AWKWARD = '=1+1;<img src=x onerror="alert(1)">\x1b[31m[bold]\n'


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


class Shell:
    def __init__(self, home):
        self.home = home
        self.settings = quick_settings(home, folders=[], workers=1, port=0)
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        self._options = {"shell": True, "cwd": home, "env": environment_for(self.settings) | {"PATH": path}}

    def write(self, name, data):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_bytes(data)

    def run(self, command):
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **self._options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def running(self, command):
        """Yields a function that waits for words in its output. Ctrl-C ends it."""
        log = self.home / f"{command.split()[1]}.out"
        with log.open("wb") as file:
            process = subprocess.Popen(f"exec {command}", stdout=file, stderr=file, **self._options)

        def awaited(words):
            wait_for(lambda: words in log.read_text() or process.poll() is not None, words, 600)
            assert words in log.read_text(), log.read_text()
            return log.read_text()

        try:
            yield awaited
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)
        assert process.returncode == 0


def test_the_picture_desk(tmp_path):
    shell = Shell(tmp_path.resolve())
    up, add, query, follow, resume, dismiss, failures = commands_of("picture-desk.md")
    for seed in range(4):
        shell.write(f"photos/{seed}.jpg", jpeg(photo(seed)))
    shell.write("incoming/there-at-the-start.jpg", edited(photo(3)))
    shell.write("incoming/stranger.jpg", jpeg(photo(20)))
    shell.write("incoming/notes.jpg", b"no picture")
    shell.write("agency.jpg", jpeg(photo(10)))
    with shell.running(up) as terminal:
        terminal(f"Match 1: {shell.home}/incoming/there-at-the-start.jpg matches {shell.home}/photos/3.jpg")
        assert "notes.jpg" in wait_for(lambda: shell.run(failures), "the failure")
        (shell.home / "incoming/notes.jpg").unlink()
        shell.run(add)
        assert "photos/3.jpg" in shell.run(query)
        with shell.running(follow) as followed:
            followed("Match 1")
            shell.write(f"incoming/{AWKWARD}.jpg", edited(photo(10)))
            for output in (followed, terminal):
                assert "\x1b" not in output('\\x1b[31m[bold]\\n.jpg matches agency-4711 in archive {"credit"')
        assert shell.run(dismiss) == "1 pair dismissed.\n"
        (pair,) = map(json.loads, shell.run(resume).splitlines())
        assert (pair["sequence"], pair["arrival"]["id"], pair["match"]["key"]) == (2, None, "agency-4711")
        assert "no copy" in shell.run(f"replik query --id {pair['match']['id']}")
        assert json.loads(shell.run("replik status --json"))["collections"] == {"archive": 5}


def test_the_leak_check(tmp_path):
    shell = Shell(tmp_path.resolve())
    table, html, spreadsheet, lines, script, within = commands_of("leak-check.md")
    for seed in range(4):
        shell.write(f"train/{seed}.jpg", jpeg(photo(seed)))
    shell.write("train/twice.jpg", edited(photo(0)))
    shell.write("test/leaked.jpg", edited(photo(2)))
    for name in ("clean", "also-clean"):  # copies within the test set are no leak
        shell.write(f"test/{name}.jpg", jpeg(photo(30)))
    assert re.findall(r"\w+/\w+\.jpg", shell.run(table)) == ["test/leaked.jpg", "train/2.jpg"]
    assert shell.run(html) == shell.run(spreadsheet) == shell.run(lines) == ""
    assert (shell.home / "leaks.html").read_text().count("data:image/jpeg;base64,/9j/") == 2
    with (shell.home / "leaks.csv").open(newline="") as file:
        assert [(row["role"], row["verdict"]) for row in csv.DictReader(file)] == [
            ("test", ""),
            ("train", "replica"),
        ]
    assert shell.run(script) == f"{shell.home}/test/leaked.jpg\n"
    assert re.findall(r"(\w+) .*/(\w+)\.jpg", shell.run(within)) == [("original", "0"), ("copy", "twice")]
    assert not shell.settings.data.exists()


def test_a_test_set_inside_the_training_folder_is_no_leak_and_an_unread_file_is_an_error(tmp_path):
    shell = Shell(tmp_path.resolve())
    shell.write("all/1.jpg", jpeg(photo(1)))
    shell.write("all/test/2.jpg", jpeg(photo(2)))
    shell.write("all/test/cut.jpg", b"")
    done = replik(
        shell.settings, "duplicates", tmp_path / "all", "--against", tmp_path / "all/test", status=1
    )
    assert (done.stdout, done.stderr.count("cut.jpg")) == ("", 1)
    assert "0 of 1 test picture are among the 1 training picture" in done.stderr


def test_a_folder_cannot_have_two_uses(tmp_path):
    settings = quick_settings(tmp_path)
    (inner := settings.folders[0] / "inner").mkdir()
    assert "one use" in replik(settings, "up", "--check", inner, status=2).stderr


class _Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_names_and_metadata_stay_text_in_every_format(tmp_path):
    written = {}
    with Index(tmp_path) as index:
        index.add(jpeg(photo(1)), key=AWKWARD, metadata={"note": "</small><script>\x9b"})
        index.add(edited(photo(1)), key=" @SUM(A1)")
        index.match()
        report = Report("Title", "Summary.", index.duplicates().groups, [], index.preview)
        for name, write in WRITERS.items():
            write(report, file := io.StringIO())
            written[name] = file.getvalue()
    assert not any(control in text for control in "\x1b\x9b" for text in written.values())
    assert json.loads(written["json"])["original"]["key"] == AWKWARD
    assert len(written["table"].splitlines()) == 3
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(written["csv"]), delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    page = _Page(written["html"])
    assert page.tags.isdisjoint({"img", "script"})
    assert all(words in page.text for words in ('<img src=x onerror="alert(1)">', "</small><script>"))
