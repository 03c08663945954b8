"""Gives each decoded picture of a video its number and time, past damage and gaps."""

import heapq
from typing import Any

_NUMBERS_SHOWN = 10


class Timeline:
    """Hears of each packet that goes into a decoder, and places each picture that comes out.

    Attributes:
        damaged: The numbers of the frames that were lost, or decoded only in part.
        reached: The second at which the last packet of any stream ends.
    """

    def __init__(self, stream: Any, fps: float) -> None:
        self.damaged: list[int] = []
        self.reached = 0.0
        self._tick, self._step = float(stream.time_base), 1 / fps
        # AVI stores no times of showing, and FFmpeg cannot work them out for these codecs.
        self._stamped_as_stored = stream.container.format.name == "avi" and (
            stream.codec_context.name in ("h264", "hevc")
        )
        self._awaited: list[int] = []  # A heap of the timestamps that have not come out.
        self._failed: set[int] = set()  # Timestamps, since the last sound key frame.
        self._failures = self._count = 0
        self._origin: float | None = None
        self._last_time, self._next_time = -1.0, 0.0

    def reach(self, packet: Any) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            end = (stamp + (packet.duration or 0)) * float(packet.time_base)
            self.reached = max(self.reached, end)

    def expect(self, packet: Any) -> None:
        # A clip trimmed without encoding keeps hidden frames, which the first shown one needs.
        if packet.pts is not None and not packet.is_discard:
            heapq.heappush(self._awaited, packet.pts)

    def fail(self, packet: Any) -> None:
        """Notes a packet that did not decode, or None for one that could not be read."""
        if packet is None or packet.pts is None:
            self._failures += 1
        elif not packet.is_discard:
            self._failed.add(packet.pts)

    def place(self, picture: Any) -> tuple[int, float, float]:
        """The number, time and duration of the next picture."""
        own = picture.best_effort_timestamp
        if self._stamped_as_stored:
            own = min(set(self._awaited) - self._failed, default=None)
        passed = []
        while own is not None and self._awaited and self._awaited[0] <= own:
            passed.append(heapq.heappop(self._awaited))
        lost = self._lose([stamp for stamp in passed if stamp != own])
        if picture.key_frame and own is not None:
            self._failed = {stamp for stamp in self._failed if stamp > own}
        if picture.is_corrupt:
            self.damaged.append(self._count)
        self._count += 1
        time = self._time(own, self._next_time + lost * self._step)
        stamped = own is not None and picture.duration
        duration = picture.duration * self._tick if stamped else self._step
        self._last_time, self._next_time = time, time + duration
        return self._count - 1, round(time, 9), duration

    def finish(self) -> int:
        """The number of frames, with those that were lost at the end."""
        self._lose(self._awaited)
        return self._count

    def describe_damage(self) -> str:
        count = len(self.damaged)
        numbers = ", ".join(map(str, self.damaged[:_NUMBERS_SHOWN]))
        more = " and more" * (count > _NUMBERS_SHOWN)
        return f"has {count} damaged frame{'s' * (count > 1)}: {numbers}{more}"

    def _lose(self, unanswered: list[int]) -> int:
        # A sound packet can give no picture too, as a frame's second field does. So such packets
        # count only between a failure and the next key frame.
        lost = self._failures + (len(unanswered) if self._failed else 0)
        self.damaged += range(self._count, self._count + lost)
        self._count += lost
        self._failures = 0
        return lost

    def _time(self, stamp: int | None, expected: float) -> float:
        if stamp is None:
            return expected
        # Clocks start anywhere, and start again where recordings were joined.
        if self._origin is None or stamp * self._tick - self._origin <= self._last_time:
            self._origin = stamp * self._tick - expected
        return stamp * self._tick - self._origin
