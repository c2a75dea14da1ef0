"""Strategies that split a data set into a train set and a test set.

No split depends on the ids themselves, or on the rating values other than through `min_rating`.
"""

from scorbench.data.splits.base import Split
from scorbench.data.splits.given import Given, TemporalGiven
from scorbench.data.splits.leave_one_out import LeaveOneOut
from scorbench.data.splits.random_pairs import ColdStart, Holdout, KFold, PerUser
from scorbench.data.splits.rolling import Rolling
from scorbench.data.splits.temporal import Last, Temporal
from scorbench.data.splits.user_holdout import UserHoldout

__all__ = [
    "ColdStart",
    "Given",
    "Holdout",
    "KFold",
    "Last",
    "LeaveOneOut",
    "PerUser",
    "Rolling",
    "Split",
    "Temporal",
    "TemporalGiven",
    "UserHoldout",
]
