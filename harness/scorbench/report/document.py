"""The format-independent model of a report. No string in it contains markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scorbench.report.figure import Figure
from scorbench.report.table import Table

type Block = str | Table | Figure  # A string is a paragraph.


@dataclass
class Section:
    """A titled sequence of paragraphs, tables and figures.

    Attributes:
        title: The heading, without its number.
        blocks: The content, in order.
        findings: The sentences that this section contributes to the abstract.
        is_appendix: Whether the heading starts with "Appendix" instead of a number.
    """

    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    is_appendix: bool = False

    def add_blocks(self, *blocks: Block) -> None:
        """Append the non-empty `blocks`, splitting tables and figures that exceed a page.

        Args:
            *blocks: Paragraphs, tables and figures.
        """
        for block in blocks:
            if isinstance(block, str):
                if block:
                    self.blocks.append(block)
            elif isinstance(block, Figure) or block.rows:
                self.blocks += block.split_into_pages()


@dataclass(frozen=True)
class Document:
    """A complete report.

    Attributes:
        title: The main heading.
        subtitle: The line below the title, which is also the title in the file's metadata.
        abstract: The opening paragraph.
        sections: The sections, in order.
    """

    title: str
    subtitle: str
    abstract: str
    sections: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        """All tables, in document order."""
        return [block for block in self._iterate_blocks() if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        """All figures, in document order."""
        return [block for block in self._iterate_blocks() if isinstance(block, Figure)]

    @property
    def caption_labels(self) -> dict[str, str]:
        """The numbered label, such as "Table 2", of each table and figure, keyed by its name."""
        labels = {}
        for number, table in enumerate(self.tables, start=1):
            labels[table.name] = f"Table {number}"
        for number, figure in enumerate(self.figures, start=1):
            labels[figure.name] = f"Figure {number}"
        return labels

    @property
    def headings(self) -> list[str]:
        """The numbered heading of each section."""
        return [
            f"Appendix: {section.title}" if section.is_appendix else f"{number}. {section.title}"
            for number, section in enumerate(self.sections, start=1)
        ]

    def _iterate_blocks(self) -> Iterator[Block]:
        for section in self.sections:
            yield from section.blocks
