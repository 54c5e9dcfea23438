"""Each parser keeps its properties on its sample inputs and on seeded mutations of them."""

from random import Random

import pytest

from tests.fuzzing.mutation import mutated
from tests.fuzzing.targets import TARGETS

MUTATIONS = 300


@pytest.mark.parametrize("name", TARGETS)
def test_the_properties_hold(name):
    target, random = TARGETS[name], Random(name)
    texts = list(target.seeds)
    for _ in range(MUTATIONS):
        texts.append(mutated(mutated(random.choice(texts), random), random))
    for text in texts:
        try:
            target.run(text)
        except Exception as error:
            error.add_note(f"The input was {text!r}")
            raise
