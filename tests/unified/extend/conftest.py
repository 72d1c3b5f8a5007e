import itertools

import pytest

from unified._interface.definitions import DEFINITIONS

_numbers = itertools.count()


@pytest.fixture
def name():
    """A name that no op has. Other tests go through all compositions, so the op is removed."""
    name = f"extend_test_op_{next(_numbers)}"
    yield name
    DEFINITIONS.pop(name, None)
