"""How long the server waits for a client."""

from time import monotonic

_SLOWEST_BYTES_PER_SECOND = 32_000


class Patience:
    """A trickle would hold its place for ever, so time is earned by the byte, and never saved."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.renew()

    def renew(self) -> None:
        self.deadline = monotonic() + self._seconds

    def earn(self, size: int) -> None:
        earned = self.deadline + size / _SLOWEST_BYTES_PER_SECOND
        self.deadline = min(earned, monotonic() + self._seconds)

    @property
    def seconds_left(self) -> float:
        return self.deadline - monotonic()
