"""Applying one sample to its port's track: its state, rate and light here, and the rest by the neighbouring modules."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.model.fabric_settings import FabricSettings
from detector.model.port_health import Burst, LinkRate
from detector.model.power_units import restate_as_dbm
from detector.model.samples import Counter, PortSample, PowerUnit
from detector.ports.bit_errors import USUAL_LANES, ErrorRates, has_bit_errors, read_bit_errors, read_stated_ber
from detector.ports.bursts import add_burst, age_bursts
from detector.ports.counters import note_stale_counters, read_counters
from detector.ports.fec import read_fec_bins
from detector.ports.gauges import LIGHT_STEPS, is_dark, read_gauge
from detector.ports.modules import USUAL_ALARM_C, is_past_limits, may_name_medium, note_module, read_temperature
from detector.ports.track import DROPS, PortTrack

_SAVE_ERRORS_EVERY = timedelta(minutes=10)
_MOST_RATES = 12


def advance(
    track: PortTrack,
    sample: PortSample,
    rates: ErrorRates | None,
    at: datetime,
    settings: FabricSettings,
    feed_unit: PowerUnit | None,
) -> bool:
    """Updates the track with a sample. Returns whether the port's health should be saved in its history."""
    before, light_before = track.health, track.light_at
    if feed_unit and feed_unit is not before.power_unit and (sample.power_unit or before.rx or before.tx):
        _note_unit(track, feed_unit)
    if sample.raw_ber is not None and not (has_bit_errors(sample) or before.lane_quality):
        read_stated_ber(track, sample.raw_ber, settings)
    track.sample = sample
    track.alarms = (sample.advice, sample.limits, is_past_limits(sample)) if sample.advice or sample.limits else None
    if before.congested:
        track.health = replace(track.health, congested=False)
    if sample.module_serial and sample.module_serial != before.module_serial:
        note_module(track, sample.module_serial, at)
    if sample.medium and sample.medium is not track.health.medium and may_name_medium(track, sample):
        track.health = replace(track.health, medium=sample.medium)
    if sample.module_c is not None:
        read_temperature(track, sample.module_c, sample.module_alarm_c or USUAL_ALARM_C, at)
    if sample.rx_dbm or sample.tx_dbm:
        _read_light(track, sample, at, light_before, has_errors=False)
    if sample.up is None:
        _read_traffic(track, sample, at)
    else:
        track.state_at = at
        if sample.up is not before.up:
            _note_state(track, sample.up, at)
    if (sample.rate_gbps or sample.width_lanes or sample.lane_gbps) and track.health.up is not False:
        _read_rate(track, sample, at, before.down_since)
    errors_and_drops = (
        read_counters(track, sample, at, before.up is False) if sample.counters and at != track.counted_at else None
    )
    if before.up and track.health.up is False and track.counts[DROPS] is None:
        errors_and_drops = Burst(track.seen_at, at, errors_and_drops.errors if errors_and_drops else 0, 1)
    excess, dropped = None, bool(errors_and_drops and errors_and_drops.drops)
    if has_trained := dropped or False in (before.up, track.health.up):
        track.trained_at = at
    if rates:
        excess = read_bit_errors(track, sample, rates, at, settings)
    has_ber_moved = before.lane_quality and track.health.lane_quality is not before.lane_quality
    has_errors = errors_and_drops or excess or before.bursts or has_ber_moved
    if has_errors and (sample.rx_dbm or sample.tx_dbm):
        # A small loss of light tells whether the fiber is their cause, and so cannot wait for the half hour.
        _read_light(track, sample, at, light_before, has_errors=True)
    if sample.fec_bins:
        read_fec_bins(track, sample.fec_bins, at, has_trained, settings.raw_ber_rise)
    if track.counted_at != at or before.counters_stale:
        note_stale_counters(track, at, settings)
    is_notable = track.health is not before or track.saved_at is None
    track.seen_at, track.missing = at, False

    if errors_and_drops or excess:
        for burst in filter(None, (excess, errors_and_drops)):
            track.health = add_burst(track.health, burst, settings)
        track.unsaved = True
    if is_notable or (track.unsaved and track.saved_at and at - track.saved_at >= _SAVE_ERRORS_EVERY):
        track.saved_at, track.unsaved = at, False
        return True
    if (before.bursts or before.earlier_bursts) and not track.unsaved:
        track.health = age_bursts(track.health, track.counted_at or at, settings)
    return False


def _note_unit(track: PortTrack, unit: PowerUnit) -> None:
    """Records the feed's unit of power. If it turns out to be dBm, levels that were read as mW are converted back."""
    track.health = health = replace(track.health, power_unit=unit)
    if unit is PowerUnit.DBM:
        track.health = replace(health, rx=restate_as_dbm(health.rx), tx=restate_as_dbm(health.tx))


def _read_traffic(track: PortTrack, sample: PortSample, at: datetime) -> None:
    """Infers the state of a sample that gives none: a port that has received bits since the last one was up."""
    track.state_at = track.state_read_at
    counters = sample.counters
    count = (
        counters.get(Counter.RAW_ERRORS)
        or max(filter(None, sample.lane_errors), default=0)
        or counters.get(Counter.LINE_BITS)
    )
    if count is None:
        return
    earlier, track.received = track.received, (at, count)
    if not earlier or count <= earlier[1] or (track.state_at and earlier[0] < track.state_at):
        return
    if track.health.up is not False:
        track.state_at = earlier[0]
    elif not _has_unchanged_state(track):
        track.state_at = earlier[0]
        _note_state(track, True, at)


def _has_unchanged_state(track: PortTrack) -> bool:
    """Whether the source sends only changes and has given a state, which it then confirms by leaving it out."""
    return bool(track.latest and track.latest.up is not None)


def _read_rate(track: PortTrack, sample: PortSample, at: datetime, was_down_since: datetime | None) -> None:
    rates, lanes = track.health.rates, sample.width_lanes
    gbps = sample.rate_gbps or (sample.lane_gbps and sample.lane_gbps * (lanes or USUAL_LANES)) or None
    if rates:
        if (rates[-1].gbps, rates[-1].lanes) == (gbps, lanes):
            return
        earlier = (rate for rate in rates[-_MOST_RATES:-1] if (rate.gbps, rate.lanes) != (gbps, lanes))
        rates = (*earlier, replace(rates[-1], until=was_down_since or at))
    track.health = replace(track.health, rates=(*rates, LinkRate(gbps, lanes, at)))


def _note_state(track: PortTrack, up: bool, at: datetime) -> None:
    if up and track.health.down_since:
        track.health = replace(track.health, came_up=(track.seen_at, at))
    if up and track.health.down_since and track.health.was_up:
        track.health = replace(track.health, last_error_at=at)
    track.health = replace(track.health, up=up, down_since=None if up else at, was_up=up or track.health.was_up)


def _read_light(track: PortTrack, sample: PortSample, at: datetime, before: datetime | None, has_errors: bool) -> None:
    health = track.health
    rx, tx = (
        read_gauge(gauge, levels, at, before, LIGHT_STEPS, has_errors=has_errors) if levels else gauge
        for gauge, levels in ((health.rx, sample.rx_dbm), (health.tx, sample.tx_dbm))
    )
    track.light_at = at
    if rx is not health.rx or tx is not health.tx:
        track.health = replace(health, rx=rx, tx=tx)
    # Where the source gives no state, as `ethtool -m` does not, a receiver that goes wholly dark is a port down.
    if sample.up is None and rx and health.rx and not _has_unchanged_state(track):
        if rx is not health.rx and is_dark(rx) != is_dark(health.rx):
            track.health, track.state_at = replace(track.health, was_up=True), at
            if track.health.up is not (up := not is_dark(rx)):
                _note_state(track, up, at)
        elif health.up is False and sample.rx_dbm and is_dark(rx):
            track.state_at = at
