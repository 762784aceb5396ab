"""Which names mean the same port on one device, where no source says so."""

import re
from collections.abc import Collection, Iterable

from detector.model.port_names import Position, SwitchLabels, adapter_name

_ADAPTER = re.compile(r"(hca-|mlx5_)(\d+)(?::\d)?")
_DRIVER_NAME = re.compile(r"mlx\d_.*")
_MOST_ADAPTERS_IN_ORDER = 10
"""`HCA-N` counts adapters in the order of their names, in which mlx5_10 may come before mlx5_2."""
_MOST_PORTS_UNSPLIT = 65
"""A Quantum-2 has 64 and one for itself."""
_SPLIT_QUANTUM_PORTS, _SPLIT_QUANTUM_2_PORTS = 81, 129


class PortConventions:
    """Gives a key to each of a device's port names, as `spelling` writes them. Equal keys mean the same port."""

    def __init__(
        self,
        planned: Collection[str],
        reported: Collection[str],
        same_ports: Iterable[Collection[str]] = (),
        split_ready: bool | None = None,
        twin_cages: bool | None = None,
    ) -> None:
        """Each of `same_ports` holds names that are known to be of one port."""
        self._planned = SwitchLabels(planned, twin_cages)
        self._reported = SwitchLabels(reported, self._planned.twin_cages or twin_cages)
        self._positions = {name: position for name in planned if (position := self._planned.position(name))}
        self._adapters_in_order = _are_in_order([*planned, *reported])
        self._plans_hca_numbers = any(name.startswith("hca-") for name in planned)
        numbers = {int(name) for name in reported if name.isdecimal()}
        if split_ready is None:
            split_ready = self._shown_by_pairs(same_ports)
        self.split_ready = self._shown_by_numbers(numbers) if split_ready is None else split_ready
        """None where the numbers that the switch reports would fit either profile."""

    def key(self, name: str) -> str:
        if position := self._position(name):
            if position == Position(1):
                return "1"
            if self.split_ready is None or (position.leg > 1 and not self.split_ready):
                return f"panel {position}"
            return str(position.number(split_ready=self.split_ready))
        return adapter_name(name) if self._adapters_in_order else name

    def doubt(self, name: str) -> str | None:
        """Why this name cannot be matched by convention, with what the user can do. None if nothing is in the way."""
        if name.isdecimal() and self.split_ready is None:
            return (
                "the switch may be split-ready: import ibnetdiscover's output, "
                "or give a model such as `QM9700 not split-ready` in the cable map"
            )
        if (
            _ADAPTER.fullmatch(name)
            and not self._adapters_in_order
            and name.startswith("hca-") != self._plans_hca_numbers
        ):
            return "HCA-N cannot be told from the adapter's name on this host: collect its sysfs, or give an alias"
        return None

    def _position(self, name: str) -> Position | None:
        return self._positions.get(name) or self._reported.position(name)

    def _shown_by_pairs(self, same_ports: Iterable[Collection[str]]) -> bool | None:
        shown: set[bool] = set()
        for names in same_ports:
            numbers = {int(name) for name in names if name.isdecimal()}
            for position in filter(None, map(self._position, names if numbers else ())):
                fits = [split for split in (False, True) if position.number(split_ready=split) in numbers]
                shown.update(fits if len(fits) == 1 else ())
        return shown.pop() if len(shown) == 1 else None

    def _shown_by_numbers(self, numbers: set[int]) -> bool | None:
        if self._planned.has_legs or self._reported.has_legs:
            return True
        plain, split = (
            {position.number(split_ready=each): position for position in self._positions.values()}
            for each in (False, True)
        )
        highest, last_planned = max(numbers, default=0), max(plain, default=0)
        if highest > _MOST_PORTS_UNSPLIT > last_planned:
            is_quantum = highest == _SPLIT_QUANTUM_PORTS and not self._planned.twin_cages
            if highest == _SPLIT_QUANTUM_2_PORTS or (is_quantum and 2 * last_planned < highest):
                return True
            return None
        # A split-ready switch has no port after one that is not split.
        if any(number + 1 in numbers for number in split):
            return False
        only_plain, only_split = numbers & plain.keys() - split.keys(), numbers & split.keys() - plain.keys()
        # An even number alone may be the second leg of a port that the cable map leaves out.
        if any(number % 2 == 0 for number in only_plain) and len(only_plain) > len(only_split):
            return False
        contested = any(plain[number] != split[number] for number in numbers & plain.keys() & split.keys())
        return None if only_split or contested else False


def _are_in_order(names: Iterable[str]) -> bool:
    """Whether HCA-N is mlx5_(N-1): the host has few adapters, and none with a name such as mlx5_bond_0."""
    for name in names:
        if adapter := _ADAPTER.fullmatch(name):
            if int(adapter[2]) + (adapter[1] == "mlx5_") > _MOST_ADAPTERS_IN_ORDER:
                return False
        elif _DRIVER_NAME.fullmatch(name):
            return False
    return True
