"""Say how the data's files were read."""

from collections.abc import Iterable

from vocabsmith.common.printable import count_of
from vocabsmith.inputs.reading import FileReading, Reading


def reading_lines(files: Iterable[FileReading]) -> list[str]:
    """Return a sentence for each way of reading, with the first file that was read so."""
    names_by_reading: dict[Reading, list[str]] = {}
    for file in files:
        names_by_reading.setdefault(file.reading, []).append(file.name)
    lines = []
    for reading, (first, *others) in names_by_reading.items():
        if others:
            lines.append(f"{first} and {count_of(len(others), 'other file')} were read as {reading.describe()}.")
        else:
            lines.append(f"{first} was read as {reading.describe()}.")
    return lines
