"""Whose light levels or raw BER moved across a cooling change: the fabric's hint at where to look first."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection

from baseline_store.port_trends import LevelChange, level_changes
from detector.fabric.gauges import LIGHT_STEPS, QUALITY_STEPS, ber_of


def moved_across(connection: Connection, link_ids: Iterable[int], changed_at: datetime) -> dict[int, str]:
    """In words, for the links that moved by more than noise."""
    changes = level_changes(connection, link_ids, changed_at)
    return {link_id: f"{words} across the change" for link_id, each in changes.items() if (words := _describe(each))}


def _describe(change: LevelChange) -> str:
    loss_db, rise = change.added_loss_db or 0.0, change.raw_ber_rise or 1.0
    # A link that gained light has shifted too.
    parts = [f"light moved {-loss_db:+.1f} dB"] * (abs(loss_db) >= LIGHT_STEPS.small_db)
    parts += [f"raw BER rose {rise:,.0f}-fold"] * (rise >= round(ber_of(-QUALITY_STEPS.small_db), 2))
    return " and ".join(parts)
