"""The generated parts of the manual say what the code does now."""

import pytest

from docs import generate


@pytest.mark.parametrize("name", generate.PARTS)
def test_a_generated_page_is_up_to_date(name):
    page = (generate.DOCS / name).read_text("utf-8")
    assert page == generate.up_to_date(name), "Run python docs/generate.py."
