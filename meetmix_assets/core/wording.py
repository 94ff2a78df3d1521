"""Small phrases that messages and reports share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} hours"
    return counted(round(60 * hours), "minute") if hours >= 1 / 60 else counted(round(3600 * hours), "second")
