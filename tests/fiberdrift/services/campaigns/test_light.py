"""A connector that shifts in the very hour in which both modules warm up."""

from datetime import UTC, datetime

import numpy as np
import pytest

from detector.model.fabric_settings import FabricSettings
from detector.model.links import Side
from detector.model.series import PortSeries
from fiberdrift.services.campaigns.planning.light import shift_across

HOURS, CHANGE_HOUR, LANES = 216, 168, 4


def shift_of(seed, loss_db, swing_c):
    """Each lane's monitor has its own dependence on temperature. The modules warm by 10 degrees."""
    random, hours, unread = np.random.default_rng(seed), np.arange(HOURS), np.zeros((HOURS, 0))
    is_after, series = hours >= CHANGE_HOUR, []
    for side in Side:
        rise_c = swing_c * np.sin(2 * np.pi * (hours / 24 + random.uniform())) + 10 * is_after
        rx_dbm = -1 + np.outer(rise_c, random.uniform(-0.03, 0.03, LANES)) + random.normal(0, 0.05, (HOURS, LANES))
        rx_dbm[is_after, 1] -= loss_db * (side is Side.B)
        series.append(
            PortSeries(
                side=side,
                source="mlxlink",
                times_s=hours * 3600.0,
                readings=np.ones_like(hours),
                rx_dbm=rx_dbm,
                tx_dbm=random.normal(1, 0.03, (HOURS, LANES)),
                bias_ma=unread,
                module_c=45 + rise_c + random.normal(0, swing_c / 10, HOURS),
                raw_ber=np.full(HOURS, np.nan),
                lane_ber=unread,
                serials=(None,) * HOURS,
            )
        )
    at = datetime.fromtimestamp(CHANGE_HOUR * 3600 - 60, UTC)
    return shift_across(series, at, at, FabricSettings())


@pytest.mark.parametrize("swing_c", [0, 2])
def test_warming_alone_moves_nothing(swing_c):
    assert not any(shift_of(seed, 0, swing_c).move for seed in range(10))


def test_a_shift_is_not_put_down_to_the_warming():
    for seed in range(10):
        shift = shift_of(seed, 0.9, swing_c=2)
        assert (bool(shift.move), shift.side, shift.lane) == (True, Side.B, 2)
        assert shift.change_db == pytest.approx(-0.9, abs=0.25)
