"""The prediction horizon: which of a user's future events a list is meant to contain."""

from typing import Literal, NamedTuple

from scorbench_models.base.durations import parse_duration
from scorbench_models.base.option_validation import InvalidOptionError


class Horizon(NamedTuple):
    """A parsed value of the hyperparameter `prediction_horizon`.

    Attributes:
        unit: "event" for the user's next event, "basket" for all their events with the next
            timestamp, "period" for their events in `seconds`, or "auto" for both the next basket
            and a period that suits the data.
        seconds: The length of the period.
    """

    unit: Literal["event", "basket", "period", "auto"]
    seconds: int = 0

    @property
    def depends_on_order(self) -> bool:
        """Whether the targets can directly follow the history, so that a sequence model helps."""
        return self.unit != "period"

    @property
    def has_period(self) -> bool:
        """Whether the targets are the events in a period that is the same for all users."""
        return self.unit in ("period", "auto")


def parse_horizon(text: str) -> Horizon | None:
    """Parse `prediction_horizon`, or return None if its value is "none".

    Args:
        text: "auto", "event", "basket", "none", or a duration such as "14d".

    Raises:
        InputError: `text` is none of these.
    """
    match text:
        case "none":
            return None
        case "auto" | "event" | "basket":
            return Horizon(text)
    try:
        return Horizon("period", parse_duration("prediction_horizon", text))
    except InvalidOptionError:
        expected = "auto, event, basket, none, or a duration such as 14d"
        raise InvalidOptionError("prediction_horizon", expected, text) from None
