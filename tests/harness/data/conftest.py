import re

import pytest
import yaml

from scorbench.config import instantiation
from scorbench.config.discovery import BUILTIN_CONFIG_DIRECTORY
from scorbench.config.overrides import parse_overrides
from scorbench.data.reader import read_ratings
from scorbench_models import InputError


@pytest.fixture(autouse=True)
def isolated_directories(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SCORBENCH_CACHE", str(tmp_path / "cache"))
    if not request.node.get_closest_marker("real_data"):
        (tmp_path / "data").mkdir()
        monkeypatch.setenv("SCORBENCH_DATA", str(tmp_path / "data"))


@pytest.fixture
def load_config():
    return lambda name: yaml.safe_load((BUILTIN_CONFIG_DIRECTORY / f"{name}.yaml").read_text())


@pytest.fixture
def build_from_config(load_config):
    """A function that instantiates a built-in config without its URLs, so nothing is downloaded."""

    def build_object(name, **overrides):
        config = load_config(name)
        for key in ("address", "mirrors", "note"):
            config.pop(key, None)
        return instantiation.build_object(config | overrides)

    return build_object


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="ratings.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_with_hint():
    """A function that expects `read_ratings(path)` to raise, and then retries it.

    The retry adds the `read.*` overrides that `pattern` matches in the error message.
    """

    def retry_with_hint(path, pattern, **options):
        with pytest.raises(InputError, match=pattern) as error:
            read_ratings(path, **options)
        overrides = parse_overrides(re.search(pattern, str(error.value))[0].split())
        options |= {key.removeprefix("read."): value for key, (value,) in overrides.items()}
        return read_ratings(path, **options)

    return retry_with_hint


@pytest.fixture
def to_triples():
    return lambda ratings: list(ratings.to_frame().itertuples(index=False, name=None))
