"""Caption text that several sections share."""

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import NEW_ITEMS_CONDITION
from scorbench.analysis.relevance import describe_relevance
from scorbench.analysis.score_context import describe_tied_shares
from scorbench.analysis.text_format import format_enumeration
from scorbench.report.text_format import format_protocol, join_sentences


def format_protocols(comparison: ComparisonTable) -> str:
    """Return the distinct evaluation protocols of `comparison` as an enumeration.

    Args:
        comparison: A comparison of models.
    """
    columns = comparison.columns
    protocols_text = format_enumeration(format_protocol(column.run) for column in columns)
    # All columns have the same task, but only those whose data has both tasks name it.
    if any(NEW_ITEMS_CONDITION in column.conditions for column in columns):
        return f"{protocols_text}, {NEW_ITEMS_CONDITION}"
    return protocols_text


def build_description(comparison: ComparisonTable, *sentences: str) -> str:
    """Join `sentences` with the protocol, relevance threshold and tied share of `comparison`.

    Args:
        comparison: The comparison that the table or figure shows.
        *sentences: The sentences that come first. Empty strings are skipped.
    """
    protocol_sentence = f"Protocol: {format_protocols(comparison)}."
    return join_sentences(
        *sentences,
        protocol_sentence,
        describe_relevance(comparison),
        *describe_tied_shares(comparison),
    )


def describe_model_subset(subset: ComparisonTable) -> str:
    """Return a sentence with the number of models in `subset`, or "" if none is omitted.

    Args:
        subset: A comparison from `layouts.split_for_figures`.
    """
    model_count = len({row for row, _ in subset.cells})
    if model_count <= len(subset.rows):
        return ""
    return f"It shows {len(subset.rows)} of the {model_count} models, at most one per algorithm."
