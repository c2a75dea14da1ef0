"""Download and parsing of the named data sets."""

import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from scorbench.config.discovery import find_config_files
from scorbench.data.locations import get_dataset_status
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Given
from scorbench_models import InputError, Unavailable

DATASET_NAMES = sorted(find_config_files("dataset"))
ML_100K_FILES = {
    "ml-100k/u.data": b"1\t1\t5\t100\n2\t1\t3\t200\n2\t2\t1\t300\n",
    "ml-100k/u1.test": b"2\t1\t3\t200\n",
    "ml-100k/u.item": "1|Été (1990)|x\n2|Two|y\n".encode("latin-1"),
}


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member_name, member_content in files.items():
            archive.writestr(member_name, member_content)
    return buffer.getvalue()


ARCHIVE_CONTENT = create_zip(ML_100K_FILES)


@pytest.fixture
def server(monkeypatch):
    """A loopback HTTP server that serves its `body` attribute. The URL path selects a failure."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http_server.request_count += 1
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(http_server.body)))
            self.end_headers()
            corrupt_bodies = {"/short": http_server.body[:50], "/changed": http_server.body[::-1]}
            self.wfile.write(corrupt_bodies.get(self.path, http_server.body))

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.body = ARCHIVE_CONTENT
        http_server.request_count = 0
        http_server.url = f"http://127.0.0.1:{http_server.server_port}"
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.fixture
def create_served_source(build_from_config, server):
    def create_source(path="/ok", name="ml_100k", mirrors=()):
        sha256 = hashlib.sha256(server.body).hexdigest()
        url = server.url + path
        mirror_urls = [server.url + mirror for mirror in mirrors]
        return build_from_config(
            f"dataset/{name}", address=url, mirrors=mirror_urls, sha256=sha256, size=3
        )

    return create_source


def assert_matches_ml_100k_fixture(dataset):
    assert list(dataset.ratings.values) == [5, 3, 1]
    assert list(dataset.test_mask) == [False, True, False]
    assert dataset.titles == {"1": "Été (1990)", "2": "Two"}


def test_load_downloads_once_with_progress_bar(
    create_served_source, server, load_config, tmp_path, capsys
):
    assert get_dataset_status(load_config("dataset/ml_100k")) == "download"
    with ThreadPoolExecutor(3) as pool:
        for dataset in pool.map(lambda source: source.load(), [create_served_source()] * 3):
            assert_matches_ml_100k_fixture(dataset)
    assert_matches_ml_100k_fixture(create_served_source().load())
    assert server.request_count == 1
    assert "100%" in capsys.readouterr().err
    assert get_dataset_status(load_config("dataset/ml_100k")) == "present"
    assert not list((tmp_path / "data").iterdir())


def test_load_downloads_uncompressed_file(create_served_source, server):
    server.body = b"1::007::0::5\n1::7::10::6\n2::7::3::7\n"
    assert list(create_served_source(name="movietweetings").load().ratings.item_ids.text) == [
        "007",
        "7",
    ]


def test_load_raises_unavailable_with_required_files_for_incomplete_download(create_served_source):
    source = replace(create_served_source(name="movietweetings"), files=("ratings.dat", "test.dat"))
    with pytest.raises(Unavailable, match=r"contains only .*ratings\.dat: .*test\.dat"):
        source.load()


@pytest.mark.parametrize("path", ["/short", "/changed", "/gone", "/offline"])
def test_load_reports_failed_download_and_leaves_no_file(
    create_served_source, server, tmp_path, path
):
    if path == "/offline":
        server.shutdown()
        server.server_close()
    with pytest.raises(Unavailable) as error:
        create_served_source(path).load()
    assert server.url + path in str(error.value)
    assert f"put ml-100k.zip in {tmp_path / 'data'}" in str(error.value)
    assert [file for file in (tmp_path / "cache").rglob("*.*") if file.suffix != ".lock"] == []


@pytest.mark.parametrize("path", ["/short", "/changed", "/gone"])
def test_load_tries_mirrors_in_order_with_same_checksum(create_served_source, server, path):
    assert_matches_ml_100k_fixture(
        create_served_source(path, mirrors=["/changed", "/ok", "/ok"]).load()
    )
    assert server.request_count == 3


def test_load_raises_unavailable_with_all_urls_when_all_mirrors_fail(create_served_source):
    with pytest.raises(Unavailable, match=r"/gone: 404.*/changed: checksum mismatch.*put ml-"):
        create_served_source("/gone", mirrors=["/changed"]).load()


@pytest.mark.parametrize("name", ["ml_100k", "ml_1m", "ml_10m", "ml_20m", "jester", "jester2"])
def test_config_mirror_url_ends_with_archive_name(load_config, name):
    dataset_config = load_config(f"dataset/{name}")
    assert [mirror.rpartition("/")[2] for mirror in dataset_config["mirrors"]] == [
        dataset_config["archive"]
    ]


def test_load_preserves_unrelated_cache_files(create_served_source, write_file):
    names = ["downloads/ml-100k.zip.draft/notes.txt", "downloads/draft", "parsed/a.draft.npz"]
    unrelated_paths = [write_file("mine", f"cache/{name}") for name in names]
    create_served_source("/gone", mirrors=["/ok"]).load()
    assert [path.read_text() for path in unrelated_paths] == ["mine"] * 3


@pytest.mark.parametrize(
    "files", [ML_100K_FILES, {"ml-100k.zip": ARCHIVE_CONTENT}], ids=["directory", "archive"]
)
def test_load_never_writes_to_data_directory(
    create_served_source, server, write_file, tmp_path, files
):
    for name, content in files.items():
        write_file(content, f"data/{name}")
    expected_paths = set((tmp_path / "data").rglob("*"))
    assert_matches_ml_100k_fixture(create_served_source().load())
    assert server.request_count == 0
    assert set((tmp_path / "data").rglob("*")) == expected_paths


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARCHIVE_CONTENT[:100], "is truncated"),
        (create_zip({"other.txt": b""}), "does not contain u.data"),
        (ARCHIVE_CONTENT, "has 3 ratings, but ML-100K has 100,000"),
    ],
    ids=["truncated", "missing file", "wrong size"],
)
def test_load_rejects_invalid_archive(build_from_config, write_file, content, message):
    write_file(content, "data/ml-100k.zip")
    with pytest.raises(InputError, match=message):
        build_from_config("dataset/ml_100k").load()


@pytest.mark.parametrize(
    ("name", "directory", "ratings_text", "movies_text"),
    [
        ("ml_10m", "ml-10M100K", "1::2::0.5::9\n1::3::5::9\n", "2::Été, A: B::Drama\n"),
        (
            "ml_20m",
            "ml-20m",
            "userId,movieId,rating,timestamp\r\n1,2,0.5,9\r\n1,3,5.0,9\r\n",
            'movieId,title,genres\r\n2,"Été, A: B",Drama\r\n',
        ),
    ],
)
def test_load_reads_ml_10m_and_ml_20m_layouts(
    build_from_config, write_file, to_triples, name, directory, ratings_text, movies_text
):
    source = build_from_config(f"dataset/{name}", size=2)
    files = {
        f"{directory}/{source.files[0]}": ratings_text,
        f"{directory}/{source.titles}": movies_text,
    }
    write_file(create_zip(files), f"data/{source.archive}")
    assert to_triples(source.load().ratings) == [("1", "2", 0.5), ("1", "3", 5)]
    assert source.load().titles == {"2": "Été, A: B"}


def test_jester_load_rescales_ratings_in_row_major_order(build_from_config, tmp_path, to_triples):
    table = pd.DataFrame([[2, 99, -10, 0], [2, 10, 99, 5]])
    table.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    (tmp_path / "a.xlsx").rename(tmp_path / "data/jester-data-2.xls")
    ratings = build_from_config("dataset/jester", size=4).load().ratings
    assert to_triples(ratings) == [(1, 2, 1), (1, 3, 3), (2, 1, 5), (2, 3, 4)]


def test_small_netflix_load_requires_and_concatenates_both_files(
    build_from_config, load_config, write_file, to_triples
):
    banner = "%%MatrixMarket matrix coordinate real general\n% synthetic\n"
    source = build_from_config("dataset/small_netflix")
    write_file(banner + "9 4 3\n1 1  5\n2 1  3\n2 4  1\n", "data/smallnetflix_mm")
    with pytest.raises(Unavailable, match=r"smallnetflix_mm and smallnetflix_mme.*SCORBENCH_DATA"):
        source.load()
    assert get_dataset_status(load_config("dataset/small_netflix")).startswith(
        "absent: put smallnetflix_mm"
    )
    write_file(banner + "9 4 1\n1 4 2\n", "data/smallnetflix_mme")
    train, test, _ = Protocol(Given()).divide(source.load(), 0)
    assert (len(train), to_triples(test)) == (3, [("1", "4", 2)])


@pytest.mark.parametrize("name", DATASET_NAMES)
def test_dataset_config_builds_hashable_source_with_credit(build_from_config, load_config, name):
    source = build_from_config(f"dataset/{name}")
    assert {source} == {build_from_config(f"dataset/{name}")}
    assert source.label
    assert source.credit
    assert name.startswith("synthetic") == (
        get_dataset_status(load_config(f"dataset/{name}")) == "built in"
    )


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "expected_shape", "expected_rmse"),
    [
        ("ml_100k", (100_000, 943, 1682), 1.1296),
        ("ml_1m", (1_000_209, 6040, 3706), 1.1154),
        ("jester", (1_708_993, 23_500, 100), 1.0599),
        ("jester2", (616_912, 24_938, 100), 1.0853),
        ("filmtrust", (35_494, 1508, 2071), None),
        ("ml_latest_small", (100_836, 610, 9724), None),
        ("movietweetings", (100_000, 16_554, 10_506), None),
    ],
)
def test_load_matches_published_size_and_global_mean_rmse(
    build_from_config, name, expected_shape, expected_rmse
):
    dataset = build_from_config(f"dataset/{name}").load()
    assert (
        len(dataset.ratings),
        dataset.ratings.n_users,
        dataset.ratings.n_items,
    ) == expected_shape
    if expected_rmse:
        train, test, _ = Protocol().divide(dataset, 0)
        rmse = np.sqrt(np.mean((test.values - train.values.mean()) ** 2))
        assert rmse == pytest.approx(expected_rmse, abs=5e-5)


@pytest.mark.real_data
def test_load_includes_ml_100k_test_mask_and_titles(build_from_config):
    dataset = build_from_config("dataset/ml_100k").load()
    assert (dataset.test_mask.sum(), dataset.titles["1"]) == (20_000, "Toy Story (1995)")
