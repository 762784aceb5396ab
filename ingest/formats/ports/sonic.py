"""SONiC's `sfputil show eeprom -d` and `show interfaces transceiver eeprom -d`."""

import re

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import BIAS_MA, MODULE_ALARM_C, MODULE_C, RX_DBM, SERIAL, TX_DBM, field_finder
from ingest.formats.ports.common.modules import leading_number, medium_of_connector, parse_light
from ingest.formats.ports.common.transcript import SEVERAL_READINGS, labelled_values, split_runs

SIGN = re.compile(r"\b(Eth[\w/-]{1,40}|etp\w{1,10}): SFP EEPROM (?:is )?(?:[Nn]ot )?detected")
_LANE, _ALARM = r"(?P<lane1>[1-9]\d?)?", "(?:(?P<edge>low|high)alarm)?"


def _dbm(value: str) -> float | None:
    """A light level, or None for the word, such as `Unknown`, that a module which cannot be read has here."""
    return parse_light(value) if leading_number(value) is not None or value.startswith("-inf") else None


_find_field = field_finder(
    {
        "vendor sn": SERIAL,
        "temperature": MODULE_C,
        "temphighalarm": MODULE_ALARM_C,
        f"rx{_LANE}power{_ALARM}": RX_DBM._replace(parse=_dbm),
        f"tx{_LANE}power{_ALARM}": TX_DBM._replace(parse=_dbm),
        f"tx{_LANE}bias{_ALARM}": BIAS_MA,
    }
)


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    drafts: dict[tuple[str, str], PortDraft] = {}
    for run in split_runs(document.text, "sfputil" if "sfputil" in document.text else "show", SIGN):
        _, *parts = SIGN.split(run.output)
        for port, body in zip(parts[::2], parts[1::2], strict=True):
            draft = PortDraft("sonic", context.device(run.host), port, context.time)
            values = dict(labelled_values(body))
            draft.read(_find_field, values)
            draft.medium = medium_of_connector(
                values.get("connector", ""), values.get("media interface technology", "")
            )
            if (draft.has_values or draft.module_serial) and drafts.setdefault((draft.device, port), draft) != draft:
                raise InputError(SEVERAL_READINGS)
    if not drafts:
        raise InputError("has no module: every cage that it lists is empty")
    return list(drafts.values())
