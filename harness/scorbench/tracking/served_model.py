"""The script of a registered model, which MLflow copies into the model and executes to load it.

It must not import `scorbench`, because a registered model contains only `scorbench_models`.

MLflow infers the signature from the type hints of `predict`, and validates requests with them. A
column signature would instead drop a misspelled field, and cast the string "false" to true.
"""

import os
from collections.abc import Callable
from threading import Lock
from typing import Annotated, Any, Self, override

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from scorbench_models import InputError, Unavailable, load
from scorbench_models.data.ids import to_strings


def _convert_number_to_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


# A date or a Unix time. A signature has no union type, so a JSON number is converted.
Time = Annotated[str | None, BeforeValidator(_convert_number_to_text)]


class Event(BaseModel):
    """An interaction that is added to a user's history for one request.

    Attributes:
        user: The user id.
        item: The item id.
        rating: The rating, on the scale of the training data.
        weight: The weight of implicit feedback, such as a quantity. A negative one is a return.
        timestamp: The time of the event.
    """

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    user: str
    item: str
    rating: float | None = None
    weight: float | None = None
    timestamp: Time = None


class Request(BaseModel):
    """The arguments of one call of `Recommender.recommend`. None means the argument's default.

    Attributes:
        users: The user ids.
        n: The number of items per user.
        histories: The events to add to the users' training events.
        candidates: The ids of the only items that may be recommended.
        exclude: The ids of the items that must not be recommended.
        exclude_seen: Whether to exclude the items in each user's history.
        time: The time of the request.
    """

    model_config = ConfigDict(strict=True, extra="forbid")

    users: list[str] | None = None
    n: int | None = None
    histories: list[Event] | None = None
    candidates: list[str] | None = None
    exclude: list[str] | None = None
    exclude_seen: bool | None = None
    time: Time = None

    @model_validator(mode="wrap")
    @classmethod
    def _validate_request(cls, data: Any, validate_fields: Callable[[Any], Self]) -> Self:
        """Report the first invalid field in one line, in place of MLflow's dump of the schema."""
        try:
            request = validate_fields(data)
        except ValidationError as error:
            first_error = error.errors()[0]
            field_path = ".".join(map(str, first_error["loc"]))
            message = f"Invalid field {field_path}: {first_error['msg']}."
            raise MlflowException.invalid_parameter_value(message) from error
        if request.users is None and not request.histories:
            raise MlflowException.invalid_parameter_value("A request requires users or histories.")
        return request


def _is_none(value: object) -> bool:
    return value is None


class Recommendation(BaseModel):
    """A row of the table of `Recommender.recommend`. Its JSON omits the columns that are absent.

    Attributes:
        user: The user id.
        item: The item id.
        rank: The position in the user's list, from 1.
        rating: The predicted rating, from a rating model.
        score: The ranking score, from any other model.
        cold: Whether the user is unknown, and received popular items.
        title: The item's title, if the model has titles.
    """

    user: str
    item: str
    rank: int
    rating: float | None = Field(None, exclude_if=_is_none)
    score: float | None = Field(None, exclude_if=_is_none)
    cold: bool
    title: str | None = Field(None, exclude_if=_is_none)


class ServedModel(PythonModel):
    """An MLflow model that answers each request with `Recommender.recommend`."""

    @override
    def load_context(self, context: PythonModelContext) -> None:
        # MLflow executes the model's code in any case, so a pickle requires no further trust.
        self._model = load(context.artifacts["model"], allow_pickle=True)
        self._model.threads = os.process_cpu_count() or 1
        # The server handles requests on several threads, and a model need not be thread-safe.
        self._lock = Lock()
        # Compile the kernels now, because the server applies a timeout to each request.
        self._model.recommend(self._model.train_.user_ids.values[:1])

    @override
    def predict(
        self, context: Any, model_input: list[Request], params: dict[str, Any] | None = None
    ) -> list[list[Recommendation]]:
        try:
            return [self._recommend_items(request) for request in model_input]
        except (InputError, Unavailable) as error:
            # The server returns the message of this exception type only, with status 400.
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def _recommend_items(self, request: Request) -> list[Recommendation]:
        arguments = request.model_dump(exclude_none=True)
        if events := arguments.pop("histories", None):
            arguments["histories"] = pd.DataFrame(events).fillna({"weight": 1})
            if any(event.get("weight", 1) < 0 for event in events):
                arguments["read"] = {"returns": "subtract"}
        with self._lock:
            table = self._model.recommend(**arguments)
        for column in ("user", "item"):
            table[column] = to_strings(pd.Index(table[column]))
        return [Recommendation.model_validate(row) for row in table.to_dict("records")]


set_model(ServedModel())
