"""`scorbench recommend` with histories, candidates and exclusions, and `predict` with scores."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from commands import run_cli
from query_models import CooccurrenceModel, RecencyModel, UserMeanModel, make_events, make_ratings

EVENTS = make_events().replace({"i1": "Star Wars", "i2": "Matrix, The", "i3": "007"})
HISTORIES = pd.DataFrame({"user": ["new", "new", "u1"], "item": ["i4", "007", "i5"]})
STOCK = ["Star Wars", "Matrix, The", "007", "unknown"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = CooccurrenceModel().fit(EVENTS)
    model.save("model")
    return model


def run_recommend(*arguments):
    return run_cli("recommend", "model", "--allow-pickle", *arguments)


def assert_output_equals(expected, *arguments):
    assert run_recommend("--out", "lists.parquet", *arguments) == 0
    assert len(expected)
    assert pd.read_parquet("lists.parquet").to_dict("list") == expected.to_dict("list")


def test_recommend_selects_users_of_histories_or_of_flags(model, capsys):
    HISTORIES.assign(item=["i4", "unknown", "i5"]).to_csv("events.csv", index=False)
    histories = HISTORIES.drop(index=1)
    all_users = [*EVENTS["user"].unique(), "new"]
    for users, flags in [(None, []), (["new"], ["--user", "new"]), (all_users, ["--all"])]:
        expected = model.recommend(users, histories=histories)
        assert_output_equals(expected, "--histories", "events.csv", *flags)
    assert "not in the training data: 1\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    [
        ["--user", "u1", "exclude_seen=false"],
        ["exclude_seen=false", "--user", "u1"],
        ["--user", "u1", "--no-exclude-seen"],
    ],
)
def test_recommend_sets_exclude_seen(model, arguments):
    expected = model.recommend(["u1"], exclude_seen=False)
    assert expected["item"].tolist() != model.recommend("u1")["item"].tolist()
    assert_output_equals(expected, *arguments)


def test_recommend_overrides_rule_and_passes_time_of_sequential_model(model, capsys):
    sequential_model = RecencyModel().fit(EVENTS)
    sequential_model.save("model")
    expected = sequential_model.recommend(["u1"], exclude_seen=True)
    assert_output_equals(expected, "--user", "u1", "--exclude-seen", "--time", "2025-01-01")
    assert run_recommend("--user", "u1", "--time", "12") == 2
    assert "timestamp in time is 12" in capsys.readouterr().err


def test_recommend_applies_read_options_to_histories_only(model):
    Path("events.txt").write_text("buyer|code|qty\nnew|i4|3\nnew|i4|-1\n|i5|1\nnew|007|1\n")
    Path("stock.csv").write_text("price,code\n1.5,i6\n2,i7\n3,i8\n")
    Path("pairs.csv").write_text("buyer,code\nnew,i7\n")
    histories = pd.DataFrame({"user": "new", "item": ["i4", "i4", "007"]})
    assert_output_equals(
        model.recommend(histories=histories, candidates=["i6", "i8"]),
        *["--histories", "events.txt", "--candidates", "stock.csv", "--exclude", "pairs.csv"],
        *["read.user=buyer", "read.item=code", "read.separator=bar"],
        *["read.returns=subtract", "read.missing_ids=drop"],
    )


def write_stock_list(format_name, path):
    table = pd.DataFrame({"Price": 1.5, "Product ID": STOCK})
    if format_name == "parquet":
        table.to_parquet(path)
        return
    texts = {
        "lines": "\n".join(STOCK),
        "padded lines": "\ufeff" + "".join(f" {item} ;\r\n\r\n" for item in STOCK),
        "column": table[["Product ID"]].to_csv(index=False),
        "csv": table.to_csv(),
        "title": "Stock in May\n\n" + table.to_csv(sep=";", decimal=",", index=False),
        "tsv": table.to_csv(sep="\t", index=False),
        "json": table.to_json(orient="records", lines=True),
    }
    path.write_bytes(gzip.compress(texts[format_name].encode()))


@pytest.mark.parametrize(
    "format_name", ["lines", "padded lines", "column", "csv", "title", "tsv", "json", "parquet"]
)
def test_recommend_reads_stock_list(model, format_name):
    write_stock_list(format_name, Path("stock"))
    users = ["u1", "stranger"]
    for name in ("candidates", "exclude"):
        expected = model.recommend(users, n=30, exclude_seen=False, **{name: STOCK})
        flags = ["-n", 30, "--no-exclude-seen", f"--{name}", "stock", "--user", *users]
        assert_output_equals(expected, *flags)


def test_recommend_excludes_pairs_with_or_without_header(model):
    pairs = model.recommend(["u1", "u2"], n=2)
    expected = model.recommend(["u1", "u2"], exclude=pairs)
    pairs.to_csv("earlier.csv", index=False)
    pairs[["user", "item"]].to_csv("pairs.tsv", index=False, header=False, sep="\t")
    for path in ("earlier.csv", "pairs.tsv"):
        assert_output_equals(expected, "--exclude", path, "--user", "u1", "u2")


@pytest.mark.parametrize("text", ["Star Wars\n", "item\nStar Wars\n", "item,qty\nStar Wars,1\n"])
def test_recommend_reads_history_without_user_column(model, text, capsys):
    Path("session.csv").write_text(text)
    expected = model.recommend(["new"], histories=["Star Wars"])
    assert_output_equals(expected, "--histories", "session.csv", "--user", "new")
    assert run_recommend("--histories", "session.csv", "-n", 1) == 0
    assert expected["item"][0] in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("text", ["", "user,item\n"])
def test_recommend_accepts_files_without_rows(model, text, capsys):
    Path("empty.csv").write_text(text)
    flags = ["--histories", "empty.csv", "--exclude", "empty.csv", "--user", "u1"]
    assert_output_equals(model.recommend(["u1"]), *flags)
    assert run_recommend("--histories", "empty.csv") == 0
    assert "empty.csv has no events" in capsys.readouterr().err


def test_recommend_reads_ratings_as_model_was_trained(model):
    ratings = make_ratings()
    histories = pd.DataFrame({"user": "new", "item": [f"i{index}" for index in range(12)]})
    histories["rating"] = [1, 2] * 5 + [1, 10]  # By themselves, the 10 would be an outlier.
    histories.to_csv("ratings.csv", index=False)
    rating_model = UserMeanModel().fit(ratings)
    rating_model.save("model")
    assert_output_equals(rating_model.recommend(histories=histories), "--histories", "ratings.csv")

    model.fit(ratings.drop(columns="rating")).save("model")
    expected = model.recommend(histories=histories.drop(columns="rating"))
    assert_output_equals(expected, "--histories", "ratings.csv")

    model.min_rating_ = 7
    model.save("model")
    expected = model.recommend(histories=histories[-1:], exclude=histories["item"])
    assert_output_equals(expected, "--histories", "ratings.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--user ID, --all or --histories"),
        (["--all", "seed=1"], "does not accept the override seed"),
        (["--all", "exclude_seen=maybe"], "exclude_seen must be"),
        (["--all", "--exclude-seen", "exclude_seen=false"], "contradicts"),
        (["--all", "read.user=1"], "read options require --histories"),
        (["--all", "--candidates", "codes.csv"], "first id is 'code,qty'"),
        (["--all", "--candidates", "events.csv"], "has the user column"),
        (["--all", "--candidates", "absent.csv"], "absent.csv"),
        (["--histories", "events.csv"], "line 3: the item id is missing"),
        (["--histories", "events.csv", "--out", "events.csv"], "would overwrite the input"),
        (["--histories", "session.txt", "--out", "lists.csv"], "--out requires --user"),
    ],
)
def test_recommend_rejects_invalid_input(model, arguments, message, capsys):
    Path("codes.csv").write_text("code,qty\ni4,1\n")
    Path("events.csv").write_text("user,item\nu1,i4\nu1,\nu2,i4\n")
    Path("session.txt").write_text("i4\n")
    assert run_recommend(*arguments) == 2
    assert message in capsys.readouterr().err


def test_recommend_applies_min_rating_of_train_command(model):
    make_ratings().to_csv("ratings.csv", index=False)
    flags = ["--data", "ratings.csv", "--out", "model", "algorithm=ease", "min_rating=7"]
    assert run_cli("train", *flags) == 0
    Path("events.csv").write_text("user,item,rating\nfan,i4,7\ncritic,i4,6\n")
    assert run_recommend("--histories", "events.csv", "--out", "lists.csv") == 0
    is_cold = pd.read_csv("lists.csv").groupby("user")["cold"].all()
    assert is_cold.to_dict() == {"fan": False, "critic": True}


def test_predict_writes_scores_of_ranking_model(model, capsys):
    lists = model.recommend(["u1", "stranger"], n=2)
    lists[["user", "item"]].to_csv("pairs.csv", index=False)
    flags = ["--allow-pickle", "--data", "pairs.csv", "--out", "scores.csv"]
    assert run_cli("predict", "model", *flags) == 0
    actual = pd.read_csv("scores.csv", dtype={"item": str})
    assert actual.to_dict("list") == lists.drop(columns="rank").to_dict("list")
    assert "4 ranking scores (2 for an unknown user or item)" in capsys.readouterr().out
