"""Two reports of evaluated runs on small data. Their files are written on first access."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import pytest

from scorbench.data.dataset import Dataset, Source
from scorbench.data.protocol import Protocol
from scorbench.data.splits import ColdStart, Holdout
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.membership import SweepMembership
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import FAILED, SKIPPED, Run
from scorbench.evaluation.spec import Algorithm, Spec, Tuning
from scorbench.execution.preflight import bind_dataset
from scorbench.report.writer import write_report
from scorbench_models import BayesSCoR, ERSCoR, Ratings, SCoR
from scorbench_models.baselines.p_mean import PMean
from synthetic_ratings import make_ratings_frame
from synthetic_report import MARKUP_LABELS, compose_report, index_by_name


@dataclass(frozen=True, kw_only=True)
class SyntheticSource(Source):
    seed: int = 0
    id_prefix: str = ""

    def load(self):
        frame = make_ratings_frame(seed=self.seed)
        frame[["user", "item"]] = self.id_prefix + frame[["user", "item"]]
        return Dataset(ratings=Ratings.from_frame(frame))


@dataclass
class Report:
    runs: list[Run]
    results_directory: Path

    @cached_property
    def document(self):
        return compose_report(self.runs)

    @cached_property
    def blocks(self):
        return index_by_name([*self.document.tables, *self.document.figures])

    @cached_property
    def output_directory(self):
        write_report(self.runs, self.results_directory / "report")
        return self.results_directory / "report"


class RunCollector:
    def __init__(self):
        self.runs = []
        self._datasets_by_label = {}

    def add_finished_run(self, spec):
        dataset = self._load_dataset(spec)
        self._append_run(evaluate_run(bind_dataset(spec, dataset), dataset))

    def add_unfinished_run(self, spec, status, reason):
        description = build_description(bind_dataset(spec, self._load_dataset(spec)))
        self._append_run(Run.from_description(description, status=status, reason=reason))

    def _load_dataset(self, spec):
        if spec.source.label not in self._datasets_by_label:
            self._datasets_by_label[spec.source.label] = spec.source.load()
        return self._datasets_by_label[spec.source.label]

    def _append_run(self, run):
        membership = SweepMembership(experiments={"trial": f"scorbench run seed={run.seed}"})
        self.runs.append(replace(run, membership=membership, id=f"{len(self.runs):08}{run.key}"))


def make_algorithm(name, label, model, overrides=None):
    return Algorithm(name, label, f"About {label}", model, overrides or {})


def make_er_scor(name="er_scor", label="ER-SCoR", **overrides):
    hyperparameters = {"dimensions": 16, "iterations": 30, "offset": 20.0} | overrides
    return make_algorithm(name, label, ERSCoR(**hyperparameters), overrides)


def make_p_mean(name="p_mean", label="P-Mean"):
    return make_algorithm(name, label, PMean(damping=5.0))


@pytest.fixture(scope="session")
def full_report(tmp_path_factory):
    """A `Report` of two synthetic data sets, with tuned, swept, failed and skipped runs."""
    results_directory = tmp_path_factory.mktemp("results")
    collector = RunCollector()
    scor = make_algorithm(
        "scor", "SCoR", SCoR(dimensions=16, iterations=300, weighted_iterations=50)
    )
    grid_search = Tuning(method="grid", space={"damping": [1.0, 4.0]})
    for index, seed in product(range(2), range(2)):
        source = SyntheticSource(label=f"Data {index}", credit=f"Maker {index}", seed=index)
        spec = Spec(f"data_{index}", source, Protocol(), make_er_scor(), seed=seed, top_n=True)
        collector.add_finished_run(replace(spec, annotations=True))
        collector.add_finished_run(replace(spec, algorithm=scor))
        collector.add_finished_run(replace(spec, algorithm=make_p_mean()))
        collector.add_finished_run(replace(spec, algorithm=make_p_mean(), tuning=grid_search))

    # The remaining runs use the second data set and one seed.
    spec = replace(spec, seed=0, top_n=False)
    for overrides in ({"dimensions": 2}, {"dimensions": 4}, {"offset": 0.0}, {"offset": 10.0}):
        collector.add_finished_run(replace(spec, algorithm=make_er_scor(**overrides)))
    protocols = [
        *(Protocol(density=density) for density in (0.5, 0.2)),
        *(Protocol(ColdStart(ratings_left=count)) for count in (1, 3, 5)),
        Protocol(Holdout(test_share=0.13)),
    ]
    for protocol, algorithm in product(protocols, (make_er_scor(), make_p_mean())):
        collector.add_finished_run(replace(spec, protocol=protocol, algorithm=algorithm))
    collector.add_finished_run(replace(spec, protocol=Protocol(noisy_users=10), annotations=True))
    bayes_scor = make_algorithm("bayes_scor", "Bayesian SCoR", BayesSCoR())
    collector.add_finished_run(replace(spec, algorithm=bayes_scor))

    failed_spec = replace(spec, algorithm=make_p_mean("broken", "Broken"))
    reason = f"No such file: '{results_directory / 'my ratings.csv'}'"
    collector.add_unfinished_run(failed_spec, FAILED, reason)
    skipped_spec = replace(spec, algorithm=make_p_mean("huge", "Huge"))
    collector.add_unfinished_run(skipped_spec, SKIPPED, "It needs 9 TB.")
    return Report(collector.runs, results_directory)


@pytest.fixture(scope="session")
def markup_report(tmp_path_factory):
    """A report with markup of every output format in each label, id and error message."""
    collector = RunCollector()
    algorithms = [make_er_scor(MARKUP_LABELS[0], MARKUP_LABELS[0])]
    algorithms += [make_p_mean(label, label) for label in MARKUP_LABELS[1:]]
    for index, label in enumerate(MARKUP_LABELS[:2]):
        source = SyntheticSource(
            label=label, credit=MARKUP_LABELS[2], id_prefix=MARKUP_LABELS[3 - index], seed=index
        )
        spec = Spec(label, source, Protocol(), make_p_mean(), annotations=True)
        for algorithm in algorithms:
            collector.add_finished_run(replace(spec, algorithm=algorithm))
    collector.add_unfinished_run(spec, FAILED, "\x1b[0m\n".join(MARKUP_LABELS))
    return Report(collector.runs, tmp_path_factory.mktemp("results"))
