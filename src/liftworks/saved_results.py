"""What this process has stored for good so far, so that an interrupted command can say."""

_notes: dict[object, str] = {}


def note(subject: object, line: str) -> None:
    """A later line on the same subject replaces the earlier."""
    _notes[subject] = line


def take() -> list[str]:
    lines = list(_notes.values())
    _notes.clear()
    return lines
