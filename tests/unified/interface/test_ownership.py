"""Reference counts decide what may be overwritten, and Python 3.14 counts fewer references."""

from types import SimpleNamespace

import pytest

from unified.extend import is_sole_holder


@pytest.mark.parametrize("key", ["value", 0])
def test_every_other_holder_counts(key):
    def read():
        return owner[key] if key == 0 else owner.value

    def as_argument(value):
        return is_sole_holder(owner, key)

    def in_generator(value):
        yield

    owner = [object()] if key == 0 else SimpleNamespace(value=object())
    for _ in range(100):  # until the interpreter has specialised this code
        assert is_sole_holder(owner, key)
        assert not as_argument(read())
        assert not (read(), is_sole_holder(owner, key))[1]
        local = read()
        assert not as_argument(local)
        suspended = in_generator(local)
        del local
        assert not is_sole_holder(owner, key)
        del suspended
