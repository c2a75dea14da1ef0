"""The import graph and the package layout."""

import ast
from graphlib import TopologicalSorter

from project_paths import PROJECT_ROOT


def find_module_paths():
    module_paths = {}
    for source_root in (PROJECT_ROOT / "harness", PROJECT_ROOT / "algorithms"):
        for path in source_root.rglob("*.py"):
            module_name = ".".join(path.relative_to(source_root).with_suffix("").parts)
            module_paths[module_name.removesuffix(".__init__")] = path
    return module_paths


MODULE_PATHS = find_module_paths()


def find_imported_modules(module_name):
    """Return all modules that `module_name` imports, also in functions and for type checking."""
    imported_modules = set()
    for node in ast.walk(ast.parse(MODULE_PATHS[module_name].read_text())):
        if isinstance(node, ast.Import):
            imported_modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            dotted_names = (f"{node.module}.{alias.name}" for alias in node.names)
            imported_modules |= {
                name if name in MODULE_PATHS else node.module for name in dotted_names
            }
    return imported_modules


IMPORT_GRAPH = {module_name: find_imported_modules(module_name) for module_name in MODULE_PATHS}


def find_importers(package):
    return {
        module_name
        for module_name, imported_modules in IMPORT_GRAPH.items()
        if any(name.split(".")[0] == package for name in imported_modules)
    }


def test_import_graph_has_no_cycle():
    internal_graph = {name: imports & MODULE_PATHS.keys() for name, imports in IMPORT_GRAPH.items()}
    assert len(list(TopologicalSorter(internal_graph).static_order())) == len(MODULE_PATHS)


def test_models_package_imports_no_harness_hydra_or_mlflow():
    for package in ("scorbench", "hydra", "mlflow"):
        assert {name.split(".")[0] for name in find_importers(package)} == {"scorbench"}


def test_only_the_tracking_package_imports_mlflow():
    assert {name.split(".")[1] for name in find_importers("mlflow")} == {"tracking"}


def test_source_imports_no_private_module_of_a_dependency():
    external_modules = set().union(*IMPORT_GRAPH.values()) - MODULE_PATHS.keys()
    assert not {name for name in external_modules if "._" in name}
