"""Sizes, counts and durations, for people to read."""

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


def size_in_words(size: int) -> str:
    """In the units that --max-memory is usually given in, and that the console shows."""
    power = 0
    while round(size / 1024**power, 1) >= 1024 and power < len(_UNITS) - 1:
        power += 1
    return f"{round(size / 1024**power, 1):g} {_UNITS[power]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration_in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
