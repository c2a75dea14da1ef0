"""Tests of the lazy exports of the `scorbench` package."""

import pytest

import scorbench


@pytest.mark.parametrize("name", scorbench.__all__)
def test_getattr_resolves_exported_name(name):
    assert getattr(scorbench, name).__name__ == name
    assert name in dir(scorbench)


def test_getattr_rejects_unknown_name():
    with pytest.raises(AttributeError, match="no attribute 'absent'"):
        _ = scorbench.absent
