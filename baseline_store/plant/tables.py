"""The cable map. A path is the installed fiber, and a link is a name and two ports on a path, which outlives both.

Baselines and repairs belong to the path, and a replacement starts one of its cables anew.
"""

from sqlalchemy import Boolean, Column, Float, ForeignKey, Index, Integer, Table, Text, false

from baseline_store.db.types import Id, JsonRecord, UtcTime, id_column, metadata, reference
from detector.model.cabling import Cabling
from detector.model.elements import Element
from detector.model.links import FieldChange, Landmark, Stage
from detector.model.optics import Withdrawal

paths = Table(
    "paths",
    metadata,
    id_column(),
    # A trunk's own path, panel to panel, has a name. It gives up its key when the trunk is replaced.
    Column("trunk_name", Text),
    Column("trunk_key", Text, unique=True),
    Column("created_at", UtcTime, nullable=False),
    Column("strands", Integer),
)

links = Table(
    "links",
    metadata,
    id_column(),
    Column("name", Text, nullable=False),
    Column("key", Text, nullable=False, unique=True),
    reference("path_id", "paths", index=True),
    Column("origin", Text, nullable=False, default="trace"),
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
    Column("lit_fibers", JsonRecord(tuple[int, ...]), nullable=False, default=()),
    Column("length_m", Float),
    Column("polarity", Text),
    Column("polish", Text),
    Column("connector", Text),
    Column("trunk", Text, index=True),
    Column("trunk_first_strand", Integer),
    Column("trunk_strands", Integer),
    Column("a_model", Text),
    Column("a_alias", Text),
    Column("b_model", Text),
    Column("b_alias", Text),
    Column("lane_map", Text),
    Column("cooling_zone", Text),
    Column("landmarks", JsonRecord(tuple[Landmark, ...]), nullable=False, default=()),
    Column("a_unit", Text),
    Column("b_unit", Text),
    Column("cabling", JsonRecord(Cabling)),
    Column("base_8", Boolean, nullable=False, server_default=false()),
    Column("connector_kind", Text),
)
NOT_RETIRED = links.c.stage != Stage.RETIRED.value

# A row is one link's time in one panel, trunk, splitter or module. Links that share an element share its key.
# Elements have no table of their own, so a writer needs only its links' locks.
link_elements = Table(
    "link_elements",
    metadata,
    id_column(),
    reference("link_id", "links", index=True),
    Column("kind", Text, nullable=False),
    Column("key", Text, nullable=False),
    # Empty for all but a panel whose rack is known.
    Column("rack_key", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("rack", Text),
    Column("unit", Text),
    Column("port", Text),
    Column("side", Text),
    Column("since", UtcTime, nullable=False),
    Column("until", UtcTime),
    Index("ix_link_elements_key_rack_key", "key", "rack_key"),
)

# Each row opens a span of dates, which the link's next row closes.
link_history = Table(
    "link_history",
    metadata,
    id_column(),
    reference("link_id", "links", index=True),
    reference("path_id", "paths"),
    Column("at", UtcTime, nullable=False),
    Column("action", Text, nullable=False),
    Column("changes", JsonRecord(tuple[FieldChange, ...]), nullable=False),
    Column("by", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("former_path_id", Id, ForeignKey("paths.id")),
    # Traces may go on arriving under a renamed link's old name.
    Column("former_key", Text, index=True),
)

repairs = Table(
    "repairs",
    metadata,
    id_column(),
    reference("link_id", "links"),
    reference("path_id", "paths", index=True),
    Column("action", Text, nullable=False),
    Column("segment", Text),
    Column("end", Text),
    Column("span_m", JsonRecord(tuple[float, float])),
    Column("at", UtcTime, nullable=False),
    Column("recorded_at", UtcTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("withdrawal", JsonRecord(Withdrawal)),
    Column("element", JsonRecord(Element)),
)
