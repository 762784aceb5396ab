"""Connecting with kafka-python, and saying in one line why it failed."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.net.connection import KafkaConnection

from detector.model.errors import ServiceError
from ingest.kafka.broker import Broker

_FIRST_TRY_MS = 2000

# The client logs every failed connection. What matters reaches the user as a ServiceError.
_client_log = logging.getLogger("kafka")
_client_log.propagate = False
_client_log.addHandler(logging.NullHandler())


class _Refusals(logging.Handler):
    """Finds why a login failed in the client's log. The client itself retries a wrong password until it times out."""

    def __init__(self, broker: Broker) -> None:
        super().__init__()
        self._user = broker.settings.username
        self.cause: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        arguments = record.args if isinstance(record.args, tuple) else ()
        for error in arguments:
            if isinstance(error, errors.SaslAuthenticationFailedError):
                self.cause = f"refused the password of {self._user}"
            elif isinstance(error, errors.UnsupportedSaslMechanismError):
                self.cause = "does not offer this broker.sasl_mechanism"
            elif isinstance(error, errors.KafkaConnectionError) and "[SSL:" in str(error):
                self.cause = f"failed the TLS handshake: {error.args[0]}"
            elif isinstance(error, errors.KafkaConnectionError) and _hung_up_on_login(arguments[0], error):
                self.cause = self.cause or f"hung up during the login: it probably refused the password of {self._user}"


def _hung_up_on_login(connection: Any, error: Exception) -> bool:
    """Whether the broker hung up during the login. If its refusal arrives with that, the client drops it unread."""
    return (
        isinstance(connection, KafkaConnection)
        and str(connection.node_id).startswith("bootstrap")
        and bool(connection.sasl_enabled and connection.broker_version_data)
        and "disconnected" in str(error)
    )


class _Admin(KafkaAdminClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except errors.KafkaError:
            # The client leaves its thread and sockets behind, which a long outage would pile up.
            self._closed = False
            self.close()
            raise


@contextmanager
def reaching(broker: Broker) -> Iterator[None]:
    try:
        yield
    except (errors.KafkaTimeoutError, errors.KafkaConnectionError) as error:
        raise ServiceError(f"Kafka at {broker.servers} does not answer ({error})") from error
    except errors.KafkaError as error:
        raise ServiceError(f"Kafka at {broker.servers}: {error}") from error


@contextmanager
def administer(broker: Broker) -> Iterator[Any]:
    with reaching(broker), closing(_connect(broker)) as admin:
        yield admin


def _connect(broker: Broker) -> Any:
    """Connects an admin client. The first try is short, so that only silence, not a refusal, takes the timeout."""
    refusals = _Refusals(broker)
    _client_log.addHandler(refusals)
    try:
        for timeout_ms in sorted({min(_FIRST_TRY_MS, broker.timeout_ms), broker.timeout_ms}):
            with suppress(errors.KafkaTimeoutError):
                return _Admin(**broker.client_options() | {"bootstrap_timeout_ms": timeout_ms})
            if refusals.cause:
                raise ServiceError(f"Kafka at {broker.servers} {refusals.cause}")
    finally:
        _client_log.removeHandler(refusals)
    raise ServiceError(
        f"Kafka at {broker.servers} does not answer: is it running, and are TLS and SASL set as it expects?"
    )
