"""Access to the model files that earlier releases saved."""

import tarfile

from project_paths import PROJECT_ROOT

FIXTURE_DIRECTORY = PROJECT_ROOT / "tests" / "fixtures" / "saved_models"
VERSION_2_ARCHIVE = FIXTURE_DIRECTORY / "version_2.tar.xz"


def list_version_2_fixtures():
    """Return names such as "ratings/ease", each of which has a .npz and a .json file."""
    with tarfile.open(VERSION_2_ARCHIVE) as archive:
        return [name.removesuffix(".npz") for name in archive.getnames() if name.endswith(".npz")]


def extract_version_2_fixtures(directory):
    """Extract the files of release 0.2.0 into `directory`, and return it."""
    with tarfile.open(VERSION_2_ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory
