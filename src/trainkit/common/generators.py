"""The random number generators that a user's code may draw from."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import torch

_KINDS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
_MOST_OBJECTS, _LONGEST_LIST = 2_000, 50  # longer ones hold data, not transforms


def seed_generators(*key: int, own: Sequence[Any] = ()) -> None:
    """Seed the three global generators, and any of the user's `own`."""
    seed, *others = np.random.SeedSequence(key).generate_state(1 + len(own)).tolist()
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
    for generator, seed in zip(own, others, strict=True):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        elif isinstance(generator, torch.Generator):
            generator.manual_seed(seed)
        else:
            generator.seed(seed)


@contextmanager
def generators_kept() -> Iterator[None]:
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])
        random.setstate(states[2])


def generators_in(owner: Any) -> list[Any]:
    """Those among its attributes, and theirs, such as a loader's, a Dataset's or a transform's."""
    found, seen = [owner], {id(owner)}
    for thing in found:
        is_sequence = isinstance(thing, list | tuple)
        parts = thing if is_sequence else getattr(thing, "__dict__", {}).values()
        if isinstance(thing, ModuleType | type) or len(parts) > _LONGEST_LIST:
            continue
        for part in parts:
            if id(part) not in seen and len(found) < _MOST_OBJECTS:
                seen.add(id(part))
                found.append(part)
    return [thing for thing in found if isinstance(thing, _KINDS)]
