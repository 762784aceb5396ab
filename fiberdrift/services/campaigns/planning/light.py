"""Each link's light before and after a cooling change, with the effect of the modules' temperatures taken out."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np
from msgspec import Struct

from baseline_store.db.bulk import chunked
from baseline_store.plant.links import links_by_id
from baseline_store.plant.repairs import recorded_repairs
from baseline_store.samples.series import HOURS_KEPT, load_series
from detector.drift.learn import FittedPort, changes_across, fit_ports, priors_for
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign
from detector.model.drift import LIGHT_SIGNALS, Signal
from detector.model.fabric_settings import FabricSettings
from detector.model.links import Side
from detector.model.series import PortSeries, Resolution
from fiberdrift.runtime.batch import Batch

_LINKS_AT_ONCE = 500
_BEFORE = {Resolution.HOUR: timedelta(days=7), Resolution.DAY: timedelta(days=30)}
"""The effect of temperature is learned from this much history."""
_AFTER = {Resolution.HOUR: timedelta(days=2), Resolution.DAY: timedelta(days=4)}
_MOVE_SHARE = 0.8
"""A lane has moved at this share of the least drift, since nothing was re-mated and a mistake costs one re-test."""
_MOVE_SIGMAS = 3.0


class LightShift(Struct, frozen=True, kw_only=True):
    """The change on the lane that moved most, relative to its own scatter."""

    side: Side
    lane: int
    """0 where only the port's raw BER is read."""
    change_db: float | None
    """Negative where light was lost."""
    limit_db: float | None
    """The least change that counts as a move on this lane."""
    raw_ber_rise: float | None
    """The factor by which raw BER rose, where that is more than its scatter."""

    @property
    def move(self) -> CampaignReason | None:
        """The reason to re-test the link, or None if it did not move. A lane that gained light has moved too."""
        moved_db = self.change_db if abs(self.change_db or 0.0) >= (self.limit_db or 0.0) else None
        if moved_db is None and self.raw_ber_rise is None:
            return None
        return CampaignReason(Why.MOVED, moved_db=moved_db, raw_ber_rise=self.raw_ber_rise)


def light_shifts(batch: Batch, campaign: Campaign, link_ids: Iterable[int]) -> dict[int, LightShift]:
    """Each link's shift, by its id. Links with too few readings on either side of the change are left out."""
    first_at, last_at, connection = campaign.first_change_at, campaign.last_change_at, batch.connection
    if not (first_at and last_at):
        return {}
    has_hours = first_at - _AFTER[Resolution.HOUR] > batch.now - HOURS_KEPT
    resolution = Resolution.HOUR if has_hours else Resolution.DAY
    found = {}
    for ids in chunked(sorted(link_ids), _LINKS_AT_ONCE):
        series = load_series(connection, ids, resolution, first_at - _BEFORE[resolution])
        links = links_by_id(connection, series)
        repairs = recorded_repairs(connection, (link.path_id for link in links.values()))
        for link_id, link in links.items():
            # A repair would hide what the change did.
            repaired_at = (each.at for each in repairs[link.path_id] if each.at > last_at)
            until_s = min([last_at + _AFTER[resolution], *repaired_at]).timestamp()
            unrepaired = [each.until(until_s) for each in series[link_id]]
            if shift := shift_across(unrepaired, first_at, last_at, batch.settings.fabric):
                found[link_id] = shift
    return found


def shift_across(
    series: Sequence[PortSeries], first_at: datetime, last_at: datetime, settings: FabricSettings
) -> LightShift | None:
    """Compares the levels before the first step of a cooling change with those after its last."""
    ports = fit_ports(series, settings, steps_s=[first_at.timestamp(), last_at.timestamp()])
    earlier = changes_across(ports, first_at)
    before = {(each.side, each.signal, each.lane): each.before for each in earlier}
    changes = [
        (key, each.after - before[key])
        for each in (earlier if last_at == first_at else changes_across(ports, last_at))
        if (key := (each.side, each.signal, each.lane)) in before
    ]
    limits = _move_limits(ports, first_at, settings)
    bers = [(key, rise) for key, rise in changes if key[1] is Signal.BER]
    light = [(key, lost_db) for key, lost_db in changes if key[1] in LIGHT_SIGNALS]
    if not (light or bers):
        return None
    most, lost_db = max(light or bers, key=lambda pair: abs(pair[1]) / limits[pair[0]])
    return LightShift(
        side=most[0],
        lane=most[2],
        change_db=round(-lost_db, 2) if light else None,
        limit_db=round(limits[most], 2) if light else None,
        raw_ber_rise=max((round(10**rise, 1) for key, rise in bers if rise >= limits[key]), default=None),
    )


def _move_limits(
    ports: Sequence[FittedPort], at: datetime, settings: FabricSettings
) -> dict[tuple[Side, Signal, int], float]:
    """The least change that counts as a move on each lane.

    The lane's drift limit would not serve, because in a short history the move itself widens it.
    """
    limits = {}
    for port in ports:
        is_after, temperatures_c = port.times_s > at.timestamp(), port.signals.temperatures_c
        if is_after.all() or not is_after.any():
            continue
        warming_c = np.median(temperatures_c[:, is_after], axis=1) - np.median(temperatures_c[:, ~is_after], axis=1)
        # Where the modules' temperatures were steady before, their effect is hardly known.
        doubts = np.linalg.norm(port.fit.slope_errors_per_c * warming_c, axis=-1)
        least = priors_for(port.signals, settings).least_change
        for row, each in port.baselines.items():
            limits[each.side, each.signal, each.lane] = math.hypot(
                _MOVE_SHARE * least[row], _MOVE_SIGMAS * each.scatter, _MOVE_SIGMAS * doubts[row]
            )
    return limits
