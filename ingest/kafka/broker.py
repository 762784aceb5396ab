"""How to reach Kafka, and the topics there."""

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from detector.model.bounds import PositiveInt, check_bounds
from detector.model.errors import InputError

INPUT_TOPICS = ("traces", "counters", "events")
ALERTS_TOPIC = "alerts"
_Seconds = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class BrokerSettings:
    topic_prefix: str = "fiberdrift"
    """Topics are named `<prefix>.traces` and so on. The prefix also names the workers' consumer group."""
    partitions: PositiveInt = 6
    """Of each topic that `init` creates: the most workers that can share it."""
    replicas: int = -1
    """Of each topic that `init` creates. -1 is one on each broker, up to three."""
    tls: bool = False
    """Encrypt the connection, and check the broker's certificate and name."""
    ca_file: Path | None = None
    """Certificates to trust, in place of the system's."""
    cert_file: Path | None = None
    """A client certificate with its key, where the broker asks for one."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    """How to log in, with `username` and `kafka_password`."""
    username: str | None = None
    """The SASL user."""
    timeout_s: _Seconds = 30.0
    """How long a sender waits for the broker before it gives up."""
    session_timeout_s: _Seconds = 20.0
    """How long a killed worker's partitions wait before another worker takes them."""
    stuck_after_s: _Seconds = 120.0
    """How long a worker may make no progress, the database's outages included, before it exits to be restarted."""

    def __post_init__(self) -> None:
        check_bounds(self)
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.topic_prefix):
            raise ValueError("topic_prefix may hold only letters, digits, dots, dashes and underscores")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("ca_file and cert_file need tls = true")


@dataclass(frozen=True, repr=False)
class Broker:
    servers: str
    settings: BrokerSettings = BrokerSettings()
    password: str | None = None

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[\w.\[\]:-]+", address) for address in self.addresses):
            raise InputError("kafka must be a list of brokers, such as kafka-1:9092,kafka-2:9092")
        if self.settings.sasl_mechanism and not (self.settings.username and self.password):
            raise InputError("SASL needs both broker.username and kafka_password")

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.servers.split(",")]

    @property
    def timeout_ms(self) -> int:
        return round(self.settings.timeout_s * 1000)

    @property
    def group(self) -> str:
        return self.settings.topic_prefix

    def topic(self, name: str) -> str:
        return f"{self.settings.topic_prefix}.{name}"

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.settings.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.settings.ca_file)
            if self.settings.cert_file:
                context.load_cert_chain(self.settings.cert_file)
        except OSError as error:
            raise InputError(f"broker.ca_file or broker.cert_file cannot be read: {error}") from error
        return context

    def client_options(self) -> dict[str, Any]:
        """The connection options that all of kafka-python's clients take."""
        transport = "SSL" if self.settings.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": self.addresses,
            "bootstrap_timeout_ms": self.timeout_ms,
            "request_timeout_ms": self.timeout_ms,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{transport}" if self.settings.sasl_mechanism else transport,
            "ssl_context": self.ssl_context(),
            "sasl_mechanism": self.settings.sasl_mechanism,
            "sasl_plain_username": self.settings.username,
            "sasl_plain_password": self.password,
        }
