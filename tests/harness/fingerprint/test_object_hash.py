"""Tests of the hashing of in-memory objects."""

import numpy as np
import pytest

from scorbench.fingerprint.object_hash import ObjectHash, has_hash_placeholder, to_json_compatible


@pytest.mark.parametrize(
    "cell_template",
    [
        "import numpy; target = numpy.vectorize(lambda x: x * {})",
        "class Holder:\n def get(self): return {}\ntarget = Holder().get",
        "import typing\nclass U(typing.NamedTuple):\n x: int\n def f(s): return {}\ntarget = U(0)",
        "class Slotted:\n __slots__ = ('k',)\ntarget = Slotted(); target.k = {}",
        "import types, sys; target = types.SimpleNamespace(f=lambda: 0, out=sys.__stdout__, k={})",
        "import user_constants as target; target.K = {}",
    ],
)
def test_object_hash_changes_on_edit_of_code_or_data_in_any_container(
    project_directory, cell_template
):
    (project_directory / "user_constants.py").write_text("K = 0")

    def hash_cell(value):
        namespace = {"__name__": "__main__"}
        exec(cell_template.format(value) + "\ndef get_target(): return target", namespace)
        return ObjectHash(namespace["get_target"]).hexdigest

    assert hash_cell(1) == hash_cell(1) != hash_cell(2)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.ceil, True),
        ({"weights": [1, np.arange(3)]}, True),
        (list(range(1001)), True),
        ({"name": "two words", "sizes": (1, 2.5, None)}, False),
    ],
)
def test_has_hash_placeholder_is_true_only_for_hashed_values(value, expected):
    assert has_hash_placeholder(to_json_compatible(value)) == expected
