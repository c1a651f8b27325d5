"""Typed access to a JSON object, with errors that name the file, the field and its value."""

import json
import re
from collections.abc import Callable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

from convkit_plots.intervals import Interval

# No count, size, time or rate comes near these, and within them no arithmetic of ours overflows.
SMALLEST, LARGEST = 1e-60, 1e60

T = TypeVar("T")
Positive = Annotated[float, "more than 0"]
Count = Annotated[int, "more than 0"]


class BadFile(Exception):
    """A file that is not a result file that we can read. The message says why."""


def read_text(path: Path) -> str:
    """Of a file in UTF-8, with or without a byte order mark."""
    try:
        text = path.read_text("utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror}") from None
    if bad := re.search("[\0\udc80-\udcff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise BadFile(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8")
    return text


# Control characters and broken Unicode, which neither SVG nor HTML can hold, and the marks that
# break a line or turn the text after them round.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# The blocks of the scripts that are written from right to left.
RIGHT_TO_LEFT = (
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)


def spelled_out(text: str) -> str:
    return ascii(text)[1:-1]


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: spelled_out(found[0]), text)


class Fields:
    def __init__(self, value: object, file: str, path: str = "") -> None:
        if not isinstance(value, dict):
            raise BadFile(f"{file}: {path.rstrip('.')} must be an object, not {_shown(value)}")
        self._values: dict[str, object] = value
        self._file = file
        self._path = path

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def _get(self, key: str) -> object:
        if key not in self._values:
            raise BadFile(f"{self._file}: {self._path}{key} is missing")
        return self._values[key]

    def refuse(self, key: str, expected: str) -> BadFile:
        value = _shown(self._values[key])
        return BadFile(f"{self._file}: {self._path}{key} must be {expected}, not {value}")

    def text(self, key: str) -> str:
        value = self._get(key)
        if not isinstance(value, str):
            raise self.refuse(key, "a string")
        return printable(value)

    def flag(self, key: str) -> bool:
        value = self._get(key)
        if not isinstance(value, bool):
            raise self.refuse(key, "true or false")
        return value

    def number(self, key: str) -> float:
        value = self._get(key)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.refuse(key, "a number")
        if value != 0 and not SMALLEST <= value <= LARGEST:
            raise self.refuse(key, f"a number from {SMALLEST} to {LARGEST}")
        return float(value)

    def positive(self, key: str) -> float:
        value = self.number(key)
        if value == 0:
            raise self.refuse(key, "more than 0")
        return value

    def interval(self, value: str, low: str, high: str) -> Interval:
        ends = (self.positive(low), self.positive(high)) if low in self else None
        return Interval(self.positive(value), ends)

    def word(self, key: str) -> str:
        """A string, or a number as one."""
        return self.text(key) if isinstance(self._get(key), str) else f"{self.number(key):.15g}"

    def optional(self, read: "Callable[[Fields, str], T]", key: str, default: T) -> T:
        return read(self, key) if key in self else default

    def record(self, kind: type[T], **given: Any) -> T:
        """A dataclass. A field that is not given, and has no default, comes from the key of its
        own name, and must be of its own type."""
        readers: dict[object, Callable[[str], object]] = {
            str: self.text,
            bool: self.flag,
            float: self.number,
            Positive: self.positive,
            int: lambda key: int(self.number(key)),
            Count: lambda key: int(self.positive(key)),
            list[str]: self.texts,
        }
        for field in fields(kind):  # type: ignore[arg-type]
            if field.name not in given and field.default is field.default_factory is MISSING:
                given[field.name] = readers[field.type](field.name)
        return kind(**given)

    def names(self) -> list[str]:
        return list(self._values)

    def child(self, key: str) -> "Fields":
        return Fields(self._get(key), self._file, f"{self._path}{key}.")

    def _items(self, key: str) -> "tuple[Fields, list[str]]":
        """A list, as an object whose keys are [0], [1] and so on."""
        value = self._get(key)
        if not isinstance(value, list):
            raise self.refuse(key, "a list")
        items = {f"[{i}]": item for i, item in enumerate(value)}
        return Fields(items, self._file, self._path + key), list(items)

    def children(self, key: str) -> "list[Fields]":
        items, indices = self._items(key)
        return [items.child(i) for i in indices]

    def texts(self, key: str) -> list[str]:
        items, indices = self._items(key)
        return [items.text(i) for i in indices]

    def numbers(self, key: str) -> list[float]:
        items, indices = self._items(key)
        return [items.number(i) for i in indices]

    def words(self, key: str) -> list[str]:
        items, indices = self._items(key)
        return [items.word(i) for i in indices]


def _shown(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= 40 else text[:37] + "..."
