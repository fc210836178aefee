import inspect

import pytest

import krein
import krein_flows

PUBLIC = [(package, name) for package in (krein, krein_flows) for name in package.__all__]


@pytest.mark.parametrize(("package", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_notebooks_can_show_every_signature(package, name):
    found = getattr(package, name)
    methods = inspect.getmembers(found, inspect.isfunction) if inspect.isclass(found) else []
    for function in [method for _, method in methods] or [getattr(found, "fn", found)]:
        if inspect.isfunction(function):
            assert str(inspect.signature(function)).startswith("(")
