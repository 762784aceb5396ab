"""The FEC histogram. Errors that come in clumps fill its top bins long before they move the raw BER."""

import math
from datetime import datetime, timedelta
from statistics import linear_regression

from msgspec.structs import replace

from detector.ports.track import FecCounts, PortTrack

WHOLE_HISTOGRAMS = (8, 16)
"""The bins in a whole histogram. RS(272,258) corrects 7 symbols of a codeword, and RS(544,514) corrects 15."""
LEAST_CODEWORDS = 10
"""The fewest marginal codewords to report, as fewer may be one clump of noise. The figure is chosen, not measured."""
SPAN = timedelta(minutes=10)
_BINS_PAST_THE_LIMIT = 5


def first_marginal_bin(bins: tuple[int, ...]) -> int:
    return len(bins) * 3 // 4


def spare_symbols(bins: tuple[int, ...]) -> int | None:
    """How many more symbol errors FEC could have corrected in the worst codeword. None without a whole histogram."""
    if len(bins) not in WHOLE_HISTOGRAMS or not any(bins):
        return None
    return len(bins) - 1 - max(errors for errors, count in enumerate(bins) if count)


def uncorrectable_ratio(bins: tuple[int, ...]) -> float | None:
    """The share of codewords that FEC is expected to lose, by the method of SONiC's `port_fec_flr.md`.

    A line is fitted to the logarithms of the bins' shares, and summed over the five bins past the last.
    None where the bins do not fall, are too few for a line, or lack the count of clean codewords.

    >>> uncorrectable_ratio((10**12, 10**9, 10**6, 10**3, 0, 0, 0, 0))
    1e-24
    """
    counted = [errors for errors, count in enumerate(bins) if errors and count]
    if len(counted) < 2 or not bins[0]:
        return None
    slope, intercept = linear_regression(counted, [math.log10(bins[errors] / sum(bins)) for errors in counted])
    if slope >= 0:
        return None
    past = range(len(bins), len(bins) + _BINS_PAST_THE_LIMIT)
    return float(f"{sum(10 ** (intercept + slope * errors) for errors in past):.1e}")


def read_fec_bins(track: PortTrack, bins: tuple[int, ...], at: datetime, trained: bool, rise: float) -> None:
    """Notes whether FEC is correcting close to its limit. A histogram that is cut short is ignored."""
    if len(bins) not in WHOLE_HISTOGRAMS:
        return
    old, (codewords, marginal) = track.fec, (min(sum(part), 2**63) for part in (bins, bins[first_marginal_bin(bins) :]))
    new = FecCounts(at, codewords, marginal, old.usual_share if old else marginal / max(codewords, 1))
    if (is_marginal := False if old is None or trained else _is_marginal(old, new, rise)) is None:
        return
    track.fec = new
    if is_marginal != bool(track.health.marginal_fec_since):
        track.health = replace(track.health, marginal_fec_since=at if is_marginal else None)


def _is_marginal(old: FecCounts, new: FecCounts, rise: float) -> bool | None:
    """Whether marginal codewords come `rise` times as often as usual. None while it is too soon to say no."""
    codewords, marginal = new.codewords - old.codewords, new.marginal - old.marginal
    if min(codewords, marginal) < 0:
        return False
    if marginal >= max(LEAST_CODEWORDS, rise * old.usual_share * codewords):
        return True
    return False if new.at - old.at >= SPAN else None
