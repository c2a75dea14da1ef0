"""The base class of a report's tables and figures."""

from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class CaptionedBlock:
    """A numbered block with a caption and output files.

    Attributes:
        name: The stem of its file names, which is also its HTML id and its LaTeX label.
        title: The caption's first sentence, without the final period.
        description: The caption's remaining sentences.
    """

    name: str
    title: str
    description: str = field(default="", kw_only=True)

    @property
    def caption(self) -> str:
        """The title, followed by the description."""
        return f"{self.title}. {self.description}".rstrip()

    def _label_page(self, page_index: int) -> Self:
        """Return a copy named and titled as a continuation, or `self` if `page_index` is 0."""
        if page_index == 0:
            return self
        return replace(
            self,
            name=f"{self.name}-part-{page_index + 1}",
            title=f"{self.title} (continued)",
            description="",
        )
