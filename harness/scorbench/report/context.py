"""The runs of a report, and the analyses that its sections share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.analysis.leaderboard import select_primary_metrics
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.tables import build_ranked_tables, sort_runs
from scorbench.analysis.variations import Variation, find_variations
from scorbench.evaluation.record import FINISHED, Run
from scorbench.report.figure import Style
from scorbench.report.styles import DASH_PATTERNS, assign_styles, disambiguate_styles


class ReportContext:
    """The input of every section builder. It caches comparisons and significance tests.

    Args:
        runs: The runs to report, including failed and skipped ones.
        objective: The name of the metric to report first; inferred from `runs` if None.
        algorithm_order: Algorithm names in the order of the table rows. Other rows follow by RANK.

    Attributes:
        runs: All runs, in an order that is independent of when they finished.
        finished_runs: The subset of `runs` with results.
        primary_metrics: The names of the objective, RMSE and nDCG, if they were measured.
        primary_comparisons: One comparison for each primary metric and protocol.
        variations: The primary metrics as a function of each swept numeric parameter.
    """

    def __init__(
        self, runs: Sequence[Run], objective: str | None = None, algorithm_order: Sequence[str] = ()
    ) -> None:
        self.runs = sort_runs(runs)
        self.finished_runs = [run for run in self.runs if run.status == FINISHED]
        self.algorithm_order = algorithm_order
        self._comparisons_by_metric: dict[str, list[ComparisonTable]] = {}
        self._pairwise_cache: dict[tuple[str, frozenset[Run]], PairwiseComparisons] = {}

        self.primary_metrics = select_primary_metrics(self.finished_runs, objective)
        self.primary_comparisons: list[ComparisonTable] = []
        self.variations: list[Variation] = []
        for metric_name in self.primary_metrics:
            self.primary_comparisons += self.get_comparisons(metric_name)
            self.variations += find_variations(self.finished_runs, metric_name, algorithm_order)

        # Colors repeat, so they are assigned in row order: adjacent rows then have different ones.
        algorithms = []
        for comparison in self.primary_comparisons:
            algorithms += [row.run.algorithm for row in comparison.rows]
        algorithms += [run.algorithm for run in self.finished_runs]
        self._styles_by_algorithm = assign_styles(dict.fromkeys(algorithms))

    def get_comparisons(self, metric_name: str) -> list[ComparisonTable]:
        """Return one ranked comparison per protocol, or [] if `metric_name` was not measured.

        Args:
            metric_name: The metric to compare the models by.
        """
        if metric_name not in self._comparisons_by_metric:
            comparisons = build_ranked_tables(self.finished_runs, metric_name, self.algorithm_order)
            self._comparisons_by_metric[metric_name] = comparisons
        return self._comparisons_by_metric[metric_name]

    def get_pairwise_tests(
        self, comparison: ComparisonTable, column: Heading
    ) -> PairwiseComparisons:
        """Return the cached pairwise significance tests between the models in `column`.

        Args:
            comparison: A comparison of models.
            column: The heading of a data set in `comparison`.
        """
        runs: set[Run] = set()
        for cell in comparison.get_column_cells(column).values():
            runs.update(cell.runs)
        cache_key = (comparison.metric.name, frozenset(runs))
        if cache_key not in self._pairwise_cache:
            self._pairwise_cache[cache_key] = PairwiseComparisons(comparison, column)
        return self._pairwise_cache[cache_key]

    def get_pairwise_tests_by_column(
        self, comparison: ComparisonTable
    ) -> dict[Heading, PairwiseComparisons]:
        """Return the pairwise significance tests of each column whose models share a split.

        Args:
            comparison: A comparison of models.
        """
        return {
            column: self.get_pairwise_tests(comparison, column) for column in comparison.best_rows
        }

    def assign_row_styles(
        self, rows: Iterable[Heading], dash_patterns: Sequence[str] = DASH_PATTERNS
    ) -> dict[Heading, Style]:
        """Assign a distinct `Style` to each model in `rows`.

        Rows with default hyperparameters keep their algorithm's style. Tuned rows are hollow.

        Args:
            rows: The models in the figure.
            dash_patterns: The dash patterns that the figure may use.
        """
        sorted_rows = sorted(dict.fromkeys(rows), key=lambda row: bool(row.run.changed_settings))
        preferred_styles = [
            replace(self._styles_by_algorithm[row.run.algorithm], is_hollow=bool(row.run.tuning))
            for row in sorted_rows
        ]
        styles = disambiguate_styles(preferred_styles, dash_patterns)
        return dict(zip(sorted_rows, styles, strict=True))
