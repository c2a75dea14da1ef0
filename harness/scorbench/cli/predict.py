"""The `scorbench predict` command."""

from argparse import Namespace

from loky import cpu_count

from scorbench.api.prediction import predict_file
from scorbench.cli.output import check_not_input, check_table_path, emit_table
from scorbench.config.overrides import check_sections, parse_single_values
from scorbench_models import load


def execute_command(args: Namespace) -> int:
    """Output a saved model's predictions for a file of pairs, and return the exit status.

    Args:
        args: The parsed model path, `read.*` overrides, `--data`, `--out` and `--allow-pickle`.
    """
    check_sections("predict", args.overrides, ["read"])
    check_not_input(args.out, args.data, args.model)
    check_table_path(args.out)
    model = load(args.model, args.allow_pickle)
    model.threads = cpu_count()  # The saved value is that of the machine that trained the model.
    override_values = parse_single_values("predict", args.overrides)
    read_options = {key.partition(".")[2]: value for key, value in override_values.items()}
    predictions = predict_file(model, args.data, read=read_options)
    cold_pair_count = predictions["cold"].sum()
    noun = "ranking scores" if "score" in predictions else "predictions"
    summary = f"{len(predictions):,} {noun} ({cold_pair_count:,} for an unknown user or item)"
    emit_table(predictions, args.out, summary)
    return 0
