"""Links that end in one module, and so go down together when it is pulled."""

from collections.abc import Iterable

from msgspec import Struct

from detector.model.links import Side


class Twin(Struct, frozen=True, gc=False):
    """Another link in the module at one end of a link."""

    side: Side
    """The end of the first link at which the module is."""
    module: str
    """The module's serial number or, until that is reported, its device and cage."""
    link_id: int
    name: str
    hosts: tuple[str, ...]


def hosts_of_twins(twins: Iterable[Twin]) -> list[str]:
    return list(dict.fromkeys(host for twin in twins for host in twin.hosts))
