import pytest

from exported_splits import make_purchase_frame


@pytest.fixture
def purchases_path(tmp_path):
    path = tmp_path / "purchases.csv"
    make_purchase_frame().to_csv(path, index=False)
    return path
