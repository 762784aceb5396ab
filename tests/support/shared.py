"""Public sample files. They carry their own licences, so they lie beside the checkout and not in it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"the public samples are not at ../shared/{relative}", allow_module_level=True)
    return path
