"""Packages that only an extra installs: the check for their presence, and PyTorch's state."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from scorbench_models.runtime.errors import Unavailable


def require_package(model_name: str, package_name: str, extra: str) -> None:
    """Raise `Unavailable` unless a package is installed. The package is not imported.

    Args:
        model_name: The model that requires the package.
        package_name: The package's import name.
        extra: The extra that installs it.
    """
    if find_spec(package_name) is None:
        raise Unavailable(
            f"{model_name} requires the package {package_name}, which is not installed. "
            f'Install it with: pip install ".[{extra}]"'
        )


@contextmanager
def isolate_torch(seed: int) -> Iterator[None]:
    """Run a `with` block with PyTorch on one CPU thread and seeded, and then restore its state.

    More threads change the summation order, so results would depend on the machine.

    Args:
        seed: The seed of PyTorch's global CPU random number generator.
    """
    import torch

    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(previous_thread_count)
