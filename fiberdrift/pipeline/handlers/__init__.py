"""A handler stores what one type of message observed. The same handlers serve embedded mode and the Kafka workers.

Each is a module named after its message's type, with a function `handle(batch, messages)`. It may see a message twice.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import import_module
from pkgutil import iter_modules

from baseline_store.db.database import is_database_failure
from baseline_store.stream.tallies import Tally
from detector.model.errors import InputError, RejectKind
from fiberdrift.runtime.batch import Batch
from ingest.wire import codec
from ingest.wire.messages import Message

# Importing the handler of log messages binds the name `log` in this package.
_logger = logging.getLogger(__name__)


def load_handlers() -> None:
    """Imports every handler. A worker calls it at its start, so that no message waits for an import."""
    for module in iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
    import_module("fiberdrift.runtime.reassess")


def handle_payloads(batch: Batch, payloads: Iterable[tuple[str, bytes]]) -> None:
    """Decodes and handles (origin, bytes) pairs. Only a database failure raises; any other becomes a reject."""
    by_type: defaultdict[str, list[tuple[str, Message]]] = defaultdict(list)
    for origin, payload in payloads:
        try:
            message = codec.decode(payload)
        except codec.NewerMessage as error:
            batch.reject(payload, RejectKind.NEWER_VERSION, origin, str(error))
        except codec.MalformedMessage as error:
            batch.reject(payload, RejectKind.MALFORMED, origin, str(error))
        else:
            by_type[codec.type_name(message)].append((origin, message))
    for name, group in by_type.items():
        batch.count(Tally.MESSAGES, name, len(group))
        _handle_or_split(batch, group)


def _handle_or_split(batch: Batch, group: Sequence[tuple[str, Message]]) -> None:
    """Handles messages of one type. If that raises, each half is retried, so only the faulty one is rejected."""
    origin, first = group[0]
    handler = import_module(f"{__name__}.{codec.type_name(first)}")
    try:
        with batch.attempt() as part:
            handler.handle(part, [message for _, message in group])
    except Exception as error:
        if is_database_failure(error):
            raise
        if len(group) > 1:
            _handle_or_split(batch, group[: len(group) // 2])
            _handle_or_split(batch, group[len(group) // 2 :])
        elif isinstance(error, InputError):
            batch.reject(first, RejectKind.REFUSED, origin, str(error))
        else:
            _logger.exception("%s could not be handled, and is kept as a reject", origin)
            batch.reject(first, RejectKind.FAILED, origin, f"{type(error).__name__}: {error}".removesuffix(": "))
