"""Folders of simulated traces."""

import zlib

from fiberdrift.simulate import OM4, make_route, shoot_sor

ROUTE = make_route([3, 40, 5], OM4, seed=1)
PANEL_M = 43.0


def write_traces(folder, routes, **options):
    """`routes` is keyed by file stem. Each folder and stem has noise of its own."""
    folder.mkdir(exist_ok=True)
    for stem, route in routes.items():
        seed = zlib.crc32(f"{folder.name}/{stem}".encode())
        (folder / f"{stem}.sor").write_bytes(shoot_sor(route, seed=seed, **options))
    return folder
