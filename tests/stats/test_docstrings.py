import doctest
import importlib

import pytest

from discordant import stats


@pytest.mark.parametrize("name", [name for name in stats.__all__ if name.islower()])
def test_each_public_function_has_an_example_that_runs(name):
    failed, attempted = doctest.testmod(importlib.import_module(getattr(stats, name).__module__))
    assert attempted and not failed
