"""A log of the code that this process has imported, which may differ from the files on disk.

Importing this module installs an import hook. It records the source of scorbench's modules and of
the user's modules, and the file signature of each installed package.
"""

import inspect
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import cast, override
from uuid import uuid4

import psutil

PROJECT_PACKAGES = ("scorbench", "scorbench_models")
STANDARD_LIBRARY_DIRECTORY = Path(sysconfig.get_path("stdlib"))
# psutil adds a process's age to a boot time that is rounded down to whole seconds.
START_TIME_TOLERANCE_SECONDS = 1.0

FileSignature = tuple[int, int, int]  # The inode, the size and the modification time.

# The source of these top-level packages is logged even if they are installed.
logged_packages: set[str] = set(PROJECT_PACKAGES)
# Keyed by the id of the loader, which the value keeps alive. A reloaded module has a new loader.
_sources_by_loader: dict[int, tuple[SourceFileLoader, bytes]] = {}
_package_signatures: dict[str, tuple[Path, FileSignature | None]] = {}  # By top-level name.


def get_imported_source(module_name: str) -> bytes | None:
    """Return the source from which `module_name` was imported, or None if it was not logged.

    Args:
        module_name: The module's dotted name.
    """
    module_spec = getattr(sys.modules.get(module_name), "__spec__", None)
    loader_id = id(getattr(module_spec, "loader", None))
    if loader_id not in _sources_by_loader:
        return None
    _, source = _sources_by_loader[loader_id]
    return source


def get_imported_files() -> dict[Path, bytes]:
    """Return the source of each logged module by its path."""
    return {
        Path(loader.path): source
        for loader, source in _sources_by_loader.copy().values()
        if get_imported_source(loader.name) is source
    }


def find_reinstalled_packages() -> list[str]:
    """Return the installed packages whose files were replaced after this process imported them."""
    return [
        package
        for package, (path, import_signature) in _package_signatures.copy().items()
        if package in sys.modules and _get_file_signature(path) != import_signature
    ]


def is_installed(path: Path) -> bool:
    """Return whether `path` belongs to an installed package or to the standard library.

    Args:
        path: The absolute path of a source file.
    """
    return _is_in_site_packages(path) or path.is_relative_to(STANDARD_LIBRARY_DIRECTORY)


class _LoggingLoader(SourceFileLoader):
    """A loader that records the source of the module that it executes."""

    @override
    def get_code(self, fullname: str) -> CodeType | None:
        source = self.get_data(self.path)
        _sources_by_loader[id(self)] = self, source
        code = super().get_code(fullname)
        # Python validates bytecode by file size and by modification time in whole seconds, so it
        # misses an edit that changes neither.
        bytecode_delay_ns = _get_bytecode_delay_ns(self.path)
        is_outdated = bytecode_delay_ns is not None and bytecode_delay_ns <= 0
        if is_outdated or self.get_data(self.path) != source:
            return self.source_to_code(source, self.path)
        return code


class _LoggingFinder:
    """A meta path finder that delegates to `PathFinder` and logs the result."""

    @staticmethod
    def find_spec(
        fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module_spec = PathFinder.find_spec(fullname, path, target)
        if module_spec and fullname not in sys.modules:
            _log_package(module_spec)
        if module_spec and _should_log_source(module_spec):
            module_spec.loader = _LoggingLoader(fullname, str(module_spec.origin))
        return module_spec


def _should_log_source(module_spec: ModuleSpec) -> bool:
    if type(module_spec.loader) is not SourceFileLoader:
        return False
    package = module_spec.name.partition(".")[0]
    return package in logged_packages or not is_installed(Path(str(module_spec.origin)))


def _log_package(module_spec: ModuleSpec) -> None:
    if "." in module_spec.name or not module_spec.origin:
        return
    path = Path(module_spec.origin)
    if _is_in_site_packages(path):
        _package_signatures[module_spec.name] = path, _get_file_signature(path)


def _is_in_site_packages(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _get_file_signature(path: Path) -> FileSignature | None:
    try:
        file_status = path.stat()
    except OSError:
        return None
    return file_status.st_ino, file_status.st_size, file_status.st_mtime_ns


def _get_bytecode_delay_ns(source_path: str) -> int | None:
    """Return the bytecode's mtime minus that of `source_path` in ns, or None if one is missing."""
    try:
        compiled_at = Path(cache_from_source(source_path)).stat().st_mtime_ns
        return compiled_at - Path(source_path).stat().st_mtime_ns
    except OSError:
        return None


def _log_loaded_modules() -> None:
    """Log the modules that were imported before this one.

    A file that may have been edited after its import is logged as random bytes, so that its hash
    matches no other.
    """
    started_at = psutil.Process().create_time() + START_TIME_TOLERANCE_SECONDS
    for module in sys.modules.copy().values():
        # `getattr` would trigger the import of a lazy module.
        module_spec = inspect.getattr_static(module, "__spec__", None)
        if not isinstance(module_spec, ModuleSpec):
            continue
        _log_package(module_spec)
        if _should_log_source(module_spec):
            loader = cast(SourceFileLoader, module_spec.loader)
            source = f"unknown_{uuid4().hex}".encode()
            with suppress(OSError):
                predates_process = Path(loader.path).stat().st_mtime < started_at
                if predates_process or (_get_bytecode_delay_ns(loader.path) or 0) > 0:
                    source = loader.get_data(loader.path)
            _sources_by_loader[id(loader)] = loader, source


_log_loaded_modules()
sys.meta_path.insert(sys.meta_path.index(PathFinder), _LoggingFinder())
