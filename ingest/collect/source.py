"""What the collector asks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ingest.formats.base.reading import ReadContext
from ingest.wire.messages import Message

Checkpoints = Mapping[str, str]
"""How far a source has read, by keys of its own choosing."""


@dataclass(frozen=True)
class SourceBatch:
    """Messages and checkpoints that are stored together, so that a restart neither loses nor repeats the messages."""

    messages: Sequence[Message] = ()
    checkpoints: Mapping[str, str | None] = field(default_factory=dict)
    """The checkpoints to set. A value of None deletes its key."""


class Source(ABC):
    name: str
    keeps_its_data = False
    """Its files are still there later, so it waits when the spool is full. It is read as soon as they change."""
    is_waiting = False
    """The source has found a file that is still being written."""

    @abstractmethod
    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        """Yields what is new, or raises InputError or OSError. `checkpoints` is updated as each batch is stored."""
