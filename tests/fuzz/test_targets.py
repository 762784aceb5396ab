"""The fuzzer's targets, without the fuzzer."""

import random

import pytest

from tests.fuzz.mutations import change_field, change_text
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted_and_their_mutants_raise_only_input_errors(name):
    target, chance = TARGETS[name], random.Random(1)
    for seed in target.seeds():
        target.read(seed)
        for _ in range(25):
            target.run((change_text if target.is_text else change_field)(seed, chance))
