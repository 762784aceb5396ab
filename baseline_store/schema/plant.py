"""The cable map. Glass outlives names, so a link is a name and two ports laid over a path of glass."""

from sqlalchemy import Boolean, Column, Float, Integer, Table, Text

from baseline_store.schema.base import Record, UtcTime, id_column, metadata, reference
from detector.links import Landmark

paths = Table(
    "paths",
    metadata,
    id_column(),
    # A trunk's own path, panel to panel, has a name here. A port-to-port path has none.
    Column("trunk_key", Text, unique=True),
    Column("created_at", UtcTime, nullable=False),
)

links = Table(
    "links",
    metadata,
    id_column(),
    Column("name", Text, nullable=False),
    Column("key", Text, nullable=False, unique=True),
    reference("path_id", "paths", index=True),
    Column("a_device", Text),
    Column("a_port", Text),
    Column("a_rack", Text, index=True),
    Column("a_is_host", Boolean, nullable=False, default=False),
    Column("b_device", Text),
    Column("b_port", Text),
    Column("b_rack", Text, index=True),
    Column("b_is_host", Boolean, nullable=False, default=False),
    Column("stage", Text, nullable=False, default="in_service"),
    Column("medium", Text, nullable=False, default="fiber"),
    Column("fiber_type", Text),
    Column("application", Text),
    Column("budget_db", Float),
    Column("lit_fibers", Record(tuple[int, ...]), nullable=False, default=()),
    Column("length_m", Float),
    Column("polarity", Text),
    Column("polish", Text),
    Column("connector", Text),
    Column("trunk", Text, index=True),
    Column("trunk_first_strand", Integer),
    Column("cooling_zone", Text),
    Column("landmarks", Record(tuple[Landmark, ...]), nullable=False, default=()),
)
