"""Every setting, from flags, then `FIBERDRIFT_*` variables, then secret files, then one TOML file."""

import os
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from alerts.incidents.settings import AlertSettings
from detector.model.errors import InputError
from detector.model.fabric_settings import FabricSettings
from detector.model.settings import DetectorSettings
from fiberdrift.runtime.campaign_settings import CampaignSettings
from fiberdrift.runtime.commissioning_settings import CommissioningSettings
from fiberdrift.runtime.web_settings import WebSettings
from ingest.files.times import parse_time
from ingest.formats.base.reading import ReadContext
from ingest.kafka.broker import Broker, BrokerSettings

DEFAULT_FILE = "fiberdrift.toml"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FIBERDRIFT_", env_nested_delimiter="__", env_ignore_empty=True, hide_input_in_errors=True
    )

    db: str = Field("sqlite:///fiberdrift.db", repr=False)
    """A SQLAlchemy URL."""
    kafka: str | None = None
    """Brokers, as HOST:PORT,HOST:PORT. With none, input is handled in the process that reads it."""
    kafka_password: SecretStr | None = None
    """The SASL password."""
    token: SecretStr | None = None
    """What `serve` asks of its clients. It can read and change everything."""
    check_token: SecretStr | None = None
    """For the nodes that call `check`. It can ask whether a host is fit, and nothing else."""
    netbox_token: SecretStr | None = None
    """The API token for `links import --netbox`. It needs only to read."""
    timezone: ZoneInfo | None = None
    """The zone of times that state none. Default: this machine's."""
    otdr_timezone: ZoneInfo | None = None
    """The zone that the OTDRs' clocks keep, which their files do not state. Default: they are read as UTC."""
    log_json: bool = False
    """Write logs as one JSON object a line."""
    retention_days: int | None = Field(None, ge=1, le=36500)
    """How long history is kept. Default: for good. Baselines and each fiber's last re-test always stay."""
    broker: BrokerSettings = BrokerSettings()
    detector: DetectorSettings = DetectorSettings()
    fabric: FabricSettings = FabricSettings()
    commissioning: CommissioningSettings = CommissioningSettings()
    alerts: AlertSettings = AlertSettings()
    campaigns: CampaignSettings = CampaignSettings()
    web: WebSettings = WebSettings()

    @property
    def zone(self) -> ZoneInfo:
        from tzlocal import get_localzone

        return self.timezone or get_localzone()

    @property
    def kafka_broker(self) -> Broker | None:
        password = self.kafka_password and self.kafka_password.get_secret_value()
        return Broker(self.kafka, self.broker, password or None) if self.kafka else None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, file_secret_settings, TomlConfigSettingsSource(settings_cls, _file())


def _file() -> Path:
    return Path(os.environ.get("FIBERDRIFT_CONFIG") or DEFAULT_FILE)


def load_settings() -> Settings:
    if os.environ.get("FIBERDRIFT_CONFIG") and not _file().is_file():
        raise InputError(f"{_file()}: no such settings file")
    secrets = os.environ.get("FIBERDRIFT_SECRETS_DIR") or None
    # Without the secrets we would write to the default database, and not to the one that they name.
    if secrets and not Path(secrets).is_dir():
        raise InputError(f"{secrets}: no such folder of secrets")
    try:
        return Settings(_secrets_dir=secrets)  # type: ignore[call-arg]
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{_file()}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{_file()}: a settings file must be UTF-8") from error
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    except SettingsError as error:
        cause = f": {error.__cause__}" if isinstance(error.__cause__, OSError) else ""
        raise InputError(f"{error}{cause}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"bad setting {'; '.join(faults)}") from error


def read_context(settings: Settings, now: datetime, at: str | None = None, **stated: Any) -> ReadContext:
    """The context for reading files, from the settings and from what the sender stated. `at` is as it was typed."""
    taken_at = parse_time(at, settings.zone, now) if at else None
    return ReadContext(now, settings.zone, at=taken_at, name_pattern=settings.commissioning.name_pattern, **stated)
