"""An agent's queue that is bounded in bytes. Faust's own counts messages, and a trace may be a megabyte."""

from typing import Any

from mode.utils.queues import ThrowableQueue

SLOTS = 512
_SLOT_BYTES = 64 * 1024


class WeighedQueue(ThrowableQueue[Any]):
    """A queue whose `qsize` counts 64 KiB slots, not messages. `full`, and Faust's pausing of partitions, go by it."""

    _slots_taken = 0

    def qsize(self) -> int:
        return self._slots_taken

    def clear(self) -> None:
        super().clear()
        self._slots_taken = 0

    def _put(self, event: Any) -> None:
        super()._put(event)
        self._slots_taken += _slots(event)

    def _get(self) -> Any:
        event = super()._get()
        self._slots_taken -= _slots(event)
        return event


def _slots(event: Any) -> int:
    return 1 + len(event.message.value or b"") // _SLOT_BYTES
