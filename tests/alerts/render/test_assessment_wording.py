from datetime import UTC, datetime, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

import msgspec
import pytest
from msgspec import inspect

from alerts.render.assessment import Wording
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Assessment, State
from detector.model.optics import LinkFinding
from detector.model.reasons import Reason
from detector.model.reasons.causes import NoFreshTrace
from detector.model.reasons.gaps import PortSilent
from detector.model.reasons.notes import NewGlass
from detector.model.reasons.symptoms import (
    JobLogLine,
    LinkDrops,
    ModuleOverheated,
    PortDown,
    RateReduced,
    RawBerRise,
    ReceiveErrors,
    RxPowerFall,
    TxPowerFall,
)

AT = datetime(2026, 3, 2, 3, 1, tzinfo=UTC)
WORDING = Wording(UTC, AT)
_EXAMPLES = {inspect.StrType: "x", inspect.IntType: 2, inspect.FloatType: 1.5, inspect.BoolType: False}


def example(shape):
    match shape:
        case inspect.StructType():
            return shape.cls(**{each.name: example(each.type) for each in shape.fields if each.required})
        case inspect.VarTupleType():
            return (example(shape.item_type),)
        case inspect.UnionType():
            return example(shape.types[0])
        case inspect.LiteralType():
            return shape.values[0]
        case inspect.EnumType():
            return next(iter(shape.cls))
        case inspect.DateTimeType():
            return AT
    return _EXAMPLES[type(shape)]


def test_every_reason_and_action_is_stored_whole_and_has_its_own_sentence():
    every_reason = tuple(example(inspect.type_info(kind)) for kind in get_args(Reason))
    every_action = [
        Action(kind, "h:1", "s:2", ("h",), finding=example(inspect.type_info(LinkFinding))) for kind in ActionKind
    ]
    assert len(set(WORDING.sentences(every_reason))) == len(every_reason)
    assert len(set(map(WORDING.advice, every_action))) == len(every_action)
    for action in every_action:
        assessment = Assessment(state=State.WATCH, reasons=every_reason, action=action)
        assert msgspec.json.decode(msgspec.json.encode(assessment), type=Assessment) == assessment


@pytest.mark.parametrize(
    ("reason", "sentence"),
    [
        (
            ModuleOverheated("h:1", AT, 78, 75),
            "The module in h:1 has been overheated since 03:01 UTC (up to 78 °C, with its alarm at 75 °C).",
        ),
        (
            RawBerRise("h", "h:1", (3,), AT, 1e-7, 1e-9),
            "Raw BER on receive lane 3 of h has been 1e-07 since 03:01 UTC, up from 1e-09.",
        ),
        (
            RxPowerFall("h", (1, 2), AT, 2.0, "steady"),
            "Light on receive lanes 1 and 2 of h has fallen by 2.0 dB since 03:01 UTC while the far end's Tx holds.",
        ),
        (
            TxPowerFall("h:1", (2,), AT, 30.0, unit_is_assumed=True),
            "Transmit power on lane 2 of h:1 has gone dark since 03:01 UTC, if the values are mW and not dBm.",
        ),
        (
            ReceiveErrors("h", "h:1", (), AT, 0, effective_ber=1e-9),
            "The receiver of h:1 has had errors since 03:01 UTC (BER 1e-09 after FEC).",
        ),
        (
            RateReduced(AT, 200, 2, 400, None),
            "The link has run at 200 Gb/s on 2 lanes since 03:01 UTC, down from 400 Gb/s "
            "(if that is meant, accept it with `fiberdrift ports reference`).",
        ),
        (
            LinkDrops(3, AT, job_log=JobLogLine("h", "h:1", AT, is_port_error=False)),
            "The link has dropped 3 times since 03:01 UTC; NCCL logged that retries ran out on h:1 at 03:01 UTC.",
        ),
        (
            LinkDrops(3, AT, job_log=JobLogLine("h", "h:1", AT, is_port_error=True, library="ucx")),
            "The link has dropped 3 times since 03:01 UTC; UCX logged a port error on h:1 at 03:01 UTC.",
        ),
        (PortDown("h:1", AT, was_up=False), "h:1 has been down since its first sample, at 03:01 UTC."),
        (PortSilent("h:1", AT, only_counters=True), "No error counter has come from h:1 since 03:01 UTC."),
        (NoFreshTrace((9, 10, 11, 12)), "With no fresh trace of fibers 9-12, the distance is unknown."),
    ],
)
def test_wording(reason, sentence):
    assert WORDING.sentence(reason) == sentence


def test_a_time_is_in_the_readers_zone_and_has_its_date_unless_it_is_recent():
    zone = ZoneInfo("Europe/Berlin")
    assert Wording(zone, AT + timedelta(hours=17)).time(AT) == "04:01 CET"
    assert Wording(zone, AT + timedelta(hours=18)).time(AT) == Wording(zone).time(AT) == "2026-03-02 04:01 CET"


@pytest.mark.parametrize("has_forms", [False, True])
def test_a_command_is_named_only_to_a_reader_with_no_form_for_it(has_forms):
    wording = Wording(UTC, has_forms=has_forms)
    for sentence in (wording.advice(Action(ActionKind.IMPORT_BASELINE)), wording.sentence(NewGlass("pass", (11,)))):
        assert ("`fiberdrift baseline" in sentence) is not has_forms
