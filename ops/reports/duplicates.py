"""Groups of duplicates as a table, JSON, CSV or a web page."""

import base64
import csv
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TextIO

import msgspec

from replik.core.results import Comparison, Entry, Failure, Group
from replik.ops.reports.wording import metadata_of, name_of, relation
from replik.workers.logs import printable

Format = Literal["table", "json", "csv", "html"]

_COLUMNS = (
    *("group", "role", "path", "key", "id", "collection", "width", "height", "missing"),
    *("verdict", "score", "mirrored", "overlap", "first_overlap", "metadata"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms
_SHOWN_COPIES = 50  # in a web page, of one group. The others are listed without a picture.


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    groups: list[Group]
    failures: list[Failure]
    preview: Callable[[str], bytes]  # by id
    first_role: str = "original"
    other_role: str = "copy"

    def members(self, group: Group) -> Iterator[tuple[str, Entry, Comparison | None]]:
        yield self.first_role, group.original, None
        yield from ((self.other_role, copy.entry, copy.comparison) for copy in group.copies)


def _table(report: Report, file: TextIO) -> None:
    for number, group in enumerate(report.groups, 1):
        print(f"Group {number}", file=file)
        for role, entry, found in report.members(group):
            details = "" if entry is group.original else f"  ({relation(found, report.first_role)})"
            size = f"{entry.width} x {entry.height}"
            print(printable(f"  {role:<8}  {size:>13}  {name_of(entry)}{details}"), file=file)


def _json(report: Report, file: TextIO) -> None:
    for group in report.groups:
        print(json.dumps(msgspec.to_builtins(group)), file=file)


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _csv(report: Report, file: TextIO) -> None:
    # Quoted throughout, or a spreadsheet that splits at semicolons would start a cell inside a name.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for number, group in enumerate(report.groups, 1):
        for role, entry, found in report.members(group):
            names = entry.path, entry.key, entry.id, entry.collection
            facts = (
                (found.verdict, found.score, found.mirrored, found.query_overlap, found.match_overlap)
                if found
                else (None,) * 5
            )
            row = number, role, *names, entry.width, entry.height, entry.missing, *facts, metadata_of(entry)
            writer.writerow(map(_cell, row))


def _html(report: Report, file: TextIO) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    file.writelines(
        environment.get_template("duplicates.html").generate(
            report=report,
            shown=_SHOWN_COPIES,
            preview=lambda entry: base64.b64encode(report.preview(entry.id)).decode(),
            name_of=name_of,
            metadata_of=metadata_of,
            relation=relation,
        )
    )


WRITERS: dict[Format, Callable[[Report, TextIO], None]] = {
    "table": _table,
    "json": _json,
    "csv": _csv,
    "html": _html,
}
