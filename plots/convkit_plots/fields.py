"""Typed access to a JSON object, with errors that name the file, the field and its value."""

import json
import unicodedata

# No count, size, time or rate comes near these, and within them no arithmetic of ours overflows.
SMALLEST, LARGEST = 1e-60, 1e60


class BadFile(Exception):
    """A file that is not a result file that we can read. The message says why."""


def printable(text: str) -> str:
    """Spells out control characters and broken Unicode, which neither SVG nor HTML can hold."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c
        for c in text
    )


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

    def optional_number(self, key: str) -> float | None:
        return self.number(key) if key in self else None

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


def _shown(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= 40 else text[:37] + "..."
