"""The argument parser and the help texts. It imports only the standard library."""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from pathlib import Path

from scorbench.api.paths import to_path

DEFAULT_RESULTS_DIRECTORY = Path("results")
EXAMPLES_HELP = """examples:
  scorbench run                                   the default sweep, on synthetic ratings
  scorbench run dataset=ml_100k algorithm=er_scor,svdpp seed=0,1,2
  scorbench run --data ratings.csv tuning.trials=20
  scorbench run experiment=er_scor_paper
  scorbench train --sweep NAME --out model.npz    train the best model of that sweep
  scorbench recommend model.npz --all --out lists.csv
"""
OVERRIDES_HELP = """overrides (a list such as seed=0,1,2 is swept):
  dataset=, algorithm=, split=, experiment=    config names; see `scorbench list`
  algorithm.dimensions=20    a hyperparameter, for the algorithms that have it
  seed=0  k_core=0  density=1.0  time_limit=0 (seconds per run; 0 disables it)
  tuning.trials=20           tune hyperparameters on a validation set from the train set
  top_n=true                 also evaluate top-N recommendations; cutoffs=[5,10,20] sets N
  objective=ndcg_at_10       the metric that tuning optimizes and the leaderboard ranks by
  relevant_from=4            the minimum rating of a relevant item
  annotations=true           also compute the SCoR models' user and item annotations
  read.user=COLUMN           read options for --data: also item, rating, scale=[1,5], ...
  min_rating=4               keep ratings of at least 4, as implicit feedback
  read.rating=false          read every row as implicit feedback, such as a click
  name=NAME                  the sweep's name, in MLflow and for --sweep
  rerun=true                 execute finished runs again
  report=false               do not write the report after the last run
  cores=1                    the maximum number of CPU cores; by default all
  threads=2                  threads per fit; by default one, plus any idle cores
"""
RECOMMEND_HELP = """overrides:
  exclude_seen=false         the same as --no-exclude-seen
  read.user=COLUMN           read options for --histories, as for --data in `scorbench run`
"""
# The help text of each flag that filters runs by a comma-separated list of values.
_RUN_FILTER_HELP = {
    "--dataset": "data set names or labels",
    "--algorithm": "algorithm names or labels; tables list their rows in this order",
    "--experiment": "experiment names",
    "--sweep": "sweep names",
    "--split": "split names, such as holdout or temporal",
    "--seed": "random seeds",
    "--status": "run statuses: finished, failed or skipped",
}
_REQUEST_FILE_HELP = {
    "--histories": "events to add to the users' training events",
    "--candidates": "the items to choose from: one id per line, or a table with an item column",
    "--exclude": "the items that no user gets, or a table of user-item pairs",
}


def build_parser() -> ArgumentParser:
    """Return the parser for all commands. It stores the command's name in `command`."""
    parser = ArgumentParser(
        prog="scorbench",
        description="Compare recommenders on ratings or implicit feedback.",
        epilog=EXAMPLES_HELP,
        formatter_class=RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, description: str, epilog: str = "") -> ArgumentParser:
        return subparsers.add_parser(
            name,
            help=description,
            description=description,
            epilog=epilog,
            formatter_class=RawDescriptionHelpFormatter,
        )

    _add_run_arguments(
        add_command("run", "execute a sweep, reusing its finished runs", OVERRIDES_HELP)
    )
    _add_report_arguments(
        add_command("report", "write a PDF, an HTML page, LaTeX tables, figures and runs.csv")
    )
    _add_delete_arguments(add_command("delete", "delete runs or sweeps, after confirmation"))
    _add_ui_arguments(add_command("ui", "browse the runs in MLflow's UI"))
    _add_config_dir_argument(
        add_command("list", "list the data sets, algorithms, splits and experiments")
    )
    _add_split_arguments(add_command("split", "export a split as files, for an external program"))
    _add_score_arguments(
        add_command("score", "evaluate an external program's output on an exported split")
    )
    _add_train_arguments(
        add_command("train", "fit a sweep's winner, or any model, on all the data, and save it")
    )
    _add_recommend_arguments(
        add_command("recommend", "compute top-N recommendations with a saved model", RECOMMEND_HELP)
    )
    _add_predict_arguments(
        add_command(
            "predict", "predict the ratings or scores of user-item pairs with a saved model"
        )
    )
    return parser


def _parse_directory(text: str) -> Path:
    directory = to_path(text)
    for path in (directory, *directory.parents):
        if path.is_file():
            raise ArgumentTypeError(f"{text} must be a directory, but {path} is a file")
    return directory


def _parse_comma_list(text: str) -> list[str]:
    return text.split(",")


def _add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="no effect: lists are always swept"
    )
    parser.add_argument(
        "-c", "--cfg", choices=("job", "hydra", "all"), help="print the config instead of running"
    )
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg: print only this key")
    parser.add_argument(
        "--resolve", action="store_true", help="no effect: --cfg always resolves interpolations"
    )
    _add_data_arguments(parser)
    _add_overrides_argument(parser)
    _add_results_argument(parser)
    _add_config_dir_argument(parser)


def _add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=_parse_directory,
        metavar="DIR",
        help="the output directory; default: report/ in the results directory",
    )
    parser.add_argument("--objective", metavar="METRIC", help="the report's primary metric")
    _add_run_filter_arguments(parser)
    _add_results_argument(parser)


def _add_delete_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="skip the confirmation prompt")
    _add_run_filter_arguments(parser)
    _add_results_argument(parser)


def _add_ui_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=5000, help="the port on 127.0.0.1; default: %(default)s"
    )
    parser.add_argument(
        "--no-browser", action="store_true", help="print the URL without opening a browser"
    )
    _add_results_argument(parser)


def _add_split_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=_parse_directory, required=True, metavar="DIR", help="the output directory"
    )
    _add_data_arguments(parser)
    _add_overrides_argument(parser)
    _add_config_dir_argument(parser)


def _add_score_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "split_directory",
        type=to_path,
        metavar="DIR",
        help="a directory that scorbench split wrote, or the parent of its windows, folds or seeds",
    )
    parser.add_argument(
        "predictions_file",
        type=to_path,
        metavar="FILE",
        help="a file with the columns user, item, and prediction or rank; for several splits, also "
        "window, fold or seed, or a path with a placeholder such as {window}",
    )
    parser.add_argument("--name", required=True, help="the model's name in tables")
    _add_results_argument(parser)


def _add_train_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sweep",
        metavar="NAME",
        help="fit this sweep's best model, or algorithm=NAME, with its tuned hyperparameters",
    )
    parser.add_argument(
        "--data", type=to_path, metavar="FILE", help="the training data; default: the sweep's"
    )
    parser.add_argument(
        "--out",
        type=to_path,
        metavar="MODEL",
        help="the model file to write; optional with --register",
    )
    parser.add_argument(
        "--register",
        metavar="NAME",
        help="also register the model under this name in MLflow, for `mlflow models serve`",
    )
    _add_overrides_argument(parser)
    _add_results_argument(parser)
    _add_config_dir_argument(parser)


def _add_recommend_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a model file")
    user_group = parser.add_mutually_exclusive_group()
    user_group.add_argument(
        "--user",
        nargs="+",
        action="extend",
        metavar="ID",
        help="one or more user ids; default: the users of --histories",
    )
    user_group.add_argument(
        "--all", action="store_true", help="every user in the training data or in --histories"
    )
    parser.add_argument(
        "-n", type=int, default=10, help="the number of items per user; default: %(default)s"
    )
    parser.add_argument("--raw", action="store_true", help="rank by predicted rating only")
    for flag, help_text in _REQUEST_FILE_HELP.items():
        parser.add_argument(flag, type=to_path, metavar="FILE", help=help_text)
    parser.add_argument(
        "--exclude-seen",
        action=BooleanOptionalAction,
        help="whether to exclude the items in a user's history; default: as the model was trained",
    )
    parser.add_argument(
        "--time", metavar="DATE", help="the time of the request; default: the latest event"
    )
    _add_inference_arguments(parser)
    _add_overrides_argument(parser)


def _add_predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=to_path, metavar="MODEL", help="a model file")
    parser.add_argument(
        "--data",
        type=to_path,
        required=True,
        metavar="PAIRS",
        help="a file with a user and an item column",
    )
    _add_inference_arguments(parser)
    _add_overrides_argument(parser)


def _add_inference_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=to_path, metavar="FILE", help="a .csv or .parquet file; default: stdout"
    )
    parser.add_argument(
        "--allow-pickle",
        action="store_true",
        help="allow loading a pickled model, which can execute arbitrary code",
    )


def _add_data_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=to_path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file of ratings or implicit feedback; repeat the flag for several data sets",
    )
    parser.add_argument("--test", type=to_path, metavar="FILE", help="the test set for --data")


def _add_overrides_argument(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")


def _add_results_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=_parse_directory,
        default=DEFAULT_RESULTS_DIRECTORY,
        metavar="DIR",
        help="the directory of the MLflow database and artifacts; default: %(default)s",
    )


def _add_config_dir_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir", type=to_path, metavar="DIR", help="a directory of your own configs"
    )


def _add_run_filter_arguments(parser: ArgumentParser) -> None:
    """Add to `parser` the flags that `run_filters.parse_run_filters` reads."""
    filter_group = parser.add_argument_group("run filters (a run must match all of them)")
    for flag, help_text in _RUN_FILTER_HELP.items():
        filter_group.add_argument(
            flag, type=_parse_comma_list, action="extend", metavar="A,B", help=help_text
        )
    filter_group.add_argument(
        "--setting",
        action="append",
        metavar="NAME=A,B",
        help="hyperparameter or protocol values, such as dimensions=20 or density=1,0.5; "
        "repeatable",
    )
    filter_group.add_argument(
        "--tuned", action=BooleanOptionalAction, help="only tuned runs, or only untuned runs"
    )
