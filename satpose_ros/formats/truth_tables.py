"""True poses from a text file: TUM's format, or a table whose header names its columns."""

import csv
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from satpose_ros.formats.units import UNITS_M

TABLE_SUFFIXES = (".tum", ".txt", ".csv", ".tsv")
_MAX_BYTES, _MAX_HEADER_LINE = 256 * 2**20, 100
_FIELDS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
_UNITS_S = {"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "nsec": 1e-9}
_LENGTH_WORDS = {"meters": "m", "metres": "m", "millimeters": "mm", "millimetres": "mm", "inch": "in"}
_TIME_WORDS = {"t", "time", "stamp", "timestamp", "sec", "secs", "seconds", "nanosec", "nsecs"}
_POSITION_WORDS = {"p", "t", "r", "pos", "position", "trans", "translation"}
_QUATERNION_WORDS = {"q", "r", "quat", "quaternion", "ori", "orientation", "rot", "rotation"}
_OTHER_WORDS = {
    "v",
    "w",
    "b",
    "vel",
    "velocity",
    "twist",
    "linear",
    "angular",
    "bearing",
    "sigma",
    "std",
    "cov",
}
_STARTS_AS_NUMBER = re.compile(r'\s*"?[-+]?[.,]?\d[-+.,\deE]*"?(\s|[,;]|$)')
_NO_VALUE = ("", "na", "n/a", "#n/a", "null", "none", "-")


@dataclass(frozen=True)
class _Layout:
    """Where `_FIELDS` are, and their units if the header gives them. No `delimiter` means white space."""

    delimiter: str | None
    width: int = 8
    columns: tuple[int, ...] = tuple(range(8))
    unit_s: float | None = None
    units_m: tuple[float | None, ...] = (None, None, None)
    nanoseconds: int | None = None
    status: int | None = None


def read_pose_table(path: Path, unit_m: float = 1.0) -> np.ndarray:
    """Rows (n, 8) of seconds, metres and a quaternion. `unit_m` is for positions whose header has no unit."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"larger than the limit of {_MAX_BYTES // 2**20} MiB")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip(' \t\n,;"\x1a'))
        layout, first_rows = _find_layout(list(islice(lines, _MAX_HEADER_LINE)), path.suffix.lower())
        values = array("d")
        for number, line in chain(first_rows, lines):
            try:
                values.extend(() if line.lstrip().startswith("#") else _row(line, layout))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    rows = np.reshape(values, (-1, 8))
    # No clock counts seconds beyond 1e11, so a larger time is in the unit that makes it a date.
    latest = rows[:, 0].max(initial=0, where=np.isfinite(rows[:, 0]))
    unit_s = layout.unit_s or next((unit for unit in (1, 1e-3, 1e-6) if latest * unit < 1e11), 1e-9)
    return rows * [unit_s, *(stated or unit_m for stated in layout.units_m), 1, 1, 1, 1]


def _find_layout(lines: list[tuple[int, str]], suffix: str) -> tuple[_Layout, list[tuple[int, str]]]:
    """The layout, and the lines that follow its header."""
    if any("\0" in line for _, line in lines):
        raise ValueError("it is not UTF-8 text: save it as UTF-8")
    fault = "its first line must name the columns, as in time,x,y,z,qx,qy,qz,qw"
    for index, (number, line) in enumerate(lines):
        delimiter = _delimiter(line)
        names = _cells(line.lstrip("#% "), delimiter)
        if len(names) > 3 and _STARTS_AS_NUMBER.match(line):
            # Only TUM fixes the columns' order. Other tables often put the quaternion's w first.
            if suffix in (".tum", ".txt") and delimiter in (None, "\t"):
                return _Layout(None), lines[index:]
            break
        rows = [row for row in lines[index + 1 :] if not row[1].lstrip().startswith("#")]
        if rows and _is_units_row(units := _cells(rows[0][1], delimiter)):
            names, rows = (
                [" ".join(pair).strip() for pair in zip_longest(names, units, fillvalue="")],
                rows[1:],
            )
        try:
            layout = _named_layout(names, delimiter)
        except ValueError as error:
            fault = f"line {number}: {error}" if len(names) > 3 else fault
            continue
        if line.startswith("#") and rows and "," not in rows[0][1] and len(_cells(rows[0][1], None)) == 8:
            # A TUM file's comment is free text, which gives the columns' order but not their places.
            order = tuple(sorted(layout.columns).index(column) for column in layout.columns)
            layout = _Layout(None, 8, order, layout.unit_s, layout.units_m)
        return layout, rows
    raise ValueError(fault if lines else "the file is empty")


def _delimiter(line: str) -> str | None:
    commonest = max(";\t,", key=line.count)
    return commonest if line.count(commonest) > 3 else None


def _is_units_row(cells: list[str]) -> bool:
    return (
        len(cells) > 3
        and not any(map(_STARTS_AS_NUMBER.match, cells[:4]))
        and bool({cell.strip("[]()") for cell in cells} & {*UNITS_M, *_UNITS_S, *_LENGTH_WORDS})
    )


def _named_layout(names: list[str], delimiter: str | None) -> _Layout:
    words = [re.findall(r"[a-zµ]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in names]
    found: dict[str, list[int]] = {field: [] for field in (*_FIELDS, "nanoseconds")}
    for column, parts in enumerate(words):
        for field in _meanings(parts):
            found[field].append(column)
    # ROS's tools give the time of recording too. The header's stamp is when the pose was measured.
    found["time"] = [one for one in found["time"] if {"stamp", "timestamp"} & {*words[one]}] or found["time"]
    for field in _FIELDS:
        if not found[field]:
            raise ValueError(f"the header has no column for {field}. It needs {', '.join(_FIELDS)}")
        if len(found[field]) > 1:
            rivals = " and ".join(names[column] for column in found[field])
            raise ValueError(f"{rivals} could each be {field}: keep one")
    columns = tuple(found[field][0] for field in _FIELDS)
    time = words[columns[0]]
    # `rostopic echo -p` writes nanoseconds.
    unit_s = 1e-9 if time == ["field", "header", "stamp"] else _UNITS_S.get(time[-1])
    units_m = tuple(UNITS_M.get(_LENGTH_WORDS.get(words[k][-1], words[k][-1])) for k in columns[1:4])
    status = names.index("status") if {"status", "ambiguous"} <= {*names} else None
    return _Layout(
        delimiter, len(names), columns, unit_s, units_m, next(iter(found["nanoseconds"]), None), status
    )


def _meanings(words: list[str]) -> Iterator[str]:
    """What a column may hold, from the words of its name: tx, pos_x, p_RS_R_x [m], pose.position.x..."""
    if words[-1:] in (["nanosec"], ["nsecs"]) or words[-2:] == ["stamp", "nsec"]:
        yield "nanoseconds"
        return
    words = [part for word in words for part in (word if re.fullmatch("[ptqrv][wxyz]", word) else [word])]
    axes = [index for index, word in enumerate(words) if word in ("w", "x", "y", "z")]
    if not axes:
        yield from ["time"] * bool(_TIME_WORDS & {*words})
        return
    axis, rest = words[axes[-1]], words[: axes[-1]] + words[axes[-1] + 1 :]
    if _OTHER_WORDS & {*rest} and words[0] not in ("p", "q"):
        return
    if axis == "w" or (_QUATERNION_WORDS - {"r"}) & {*rest} or rest == ["r"]:
        yield f"q{axis}"
    elif _POSITION_WORDS & {*rest} or len(rest) < 2:
        yield axis


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.partition("#")[0].split()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise ValueError(str(error)) from None


def _row(line: str, layout: _Layout) -> list[float]:
    cells = _cells(line, layout.delimiter)
    is_aligned = len(cells) == layout.width if layout.delimiter is None else not any(cells[layout.width :])
    if not is_aligned or len(cells) <= max(*layout.columns, layout.nanoseconds or 0):
        raise ValueError(
            f"it has {len(cells)} values, and needs {layout.width} numbers: {', '.join(_FIELDS)}"
        )
    # `satpose estimate --keep-rejected` writes best guesses, which are no truth.
    if layout.status is not None and cells[layout.status] != "ok":
        return []
    if all(any(mark in cells[column] for column in layout.columns[1:]) for mark in ".,"):
        raise ValueError("its numbers hold both points and commas: save them without thousands separators")
    numbers = [_number(cells[column]) for column in layout.columns]
    if layout.nanoseconds is not None:
        numbers[0] += _number(cells[layout.nanoseconds]) / 1e9
    return numbers


def _number(cell: str) -> float:
    try:
        return float("nan" if cell.lower() in _NO_VALUE else cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"'{cell[:40]}' is not a number") from None
