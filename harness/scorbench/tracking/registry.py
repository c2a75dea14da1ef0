"""Registration of fitted models in the store's MLflow model registry.

A registered model is a logged model of the experiment. It belongs to no run, so no sweep lists it,
and deleting runs does not affect it.
"""

import json
import re
import shlex
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.entities import LoggedModel
from mlflow.exceptions import MlflowException

from scorbench.tracking.encoding import MAX_VALUE_LENGTH, sanitize_name
from scorbench.tracking.experiment import ExperimentClient
from scorbench.tracking.location import is_tracking_server
from scorbench.tracking.model_environment import export_environment
from scorbench.tracking.ui.server import HOST
from scorbench_models import InputError, Recommender
from scorbench_models.base.fitted_state import get_train_set

SERVING_PORT = 5001  # MLflow's default is 5000, which `scorbench ui` uses.
# MLflow accepts more, but parses "@", "?", "#" and "%" in a model's URI.
MODEL_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_SCRIPT_PATH = Path(__file__).with_name("served_model.py")


@dataclass(frozen=True)
class RegisteredModel:
    """A version of a model in MLflow's registry, as returned by `register_model`.

    Attributes:
        name: The name in the registry.
        version: The version number, from 1.
        uri: The MLflow model URI, `models:/NAME/VERSION`.
        tracking_uri: The store in which MLflow resolves `uri`.
        serve_command: A shell command that serves this version on the loopback interface.
        request_command: A shell command that sends that server a sample request.
    """

    name: str
    version: int
    uri: str
    tracking_uri: str = field(repr=False)  # It may contain a password.
    serve_command: str
    request_command: str


class ModelRegistry:
    """The versions of one registered model.

    The constructor validates its arguments, so that a caller can fail before a long fit.

    Args:
        name: The name of the registered model, which need not exist.
        results_directory: The directory of the store, which is created if it does not exist.

    Raises:
        InputError: If `name` is invalid.
        StoreError: If the store cannot be opened.
    """

    def __init__(self, name: str, results_directory: Path) -> None:
        if not isinstance(name, str) or not MODEL_NAME_PATTERN.fullmatch(name):
            raise InputError(
                f"Invalid model name {name!r}: expected at most 200 ASCII letters, digits, '_', "
                "'-' and '.', starting with a letter or a digit."
            )
        self._name = name
        self._store = ExperimentClient(results_directory, create=True)

    def add_version(self, model: Recommender, tags: Mapping[str, Any]) -> RegisteredModel:
        """Log `model` as an MLflow model, and register it as the next version.

        Args:
            model: A fitted model.
            tags: The tags of the version. Their values are stored as strings.

        Raises:
            InputError: If the model is not fitted, or cannot be saved.
            StoreError: If the store cannot be written.
        """
        sample_request: dict[str, Any] = {"users": [get_train_set(model).user_ids.text[0]], "n": 3}
        # This rejects a model that cannot recommend, and trains any deferred ranking stage.
        model.recommend(**sample_request)
        request_command = _format_request_command(sample_request)
        logged_model = self._log_model(model)
        client = self._store.client
        with self._store.translate_errors():
            self._create_registered_model()
            model_version = client.create_model_version(
                self._name,
                logged_model.artifact_location,
                tags={"class": type(model).__name__, **tags},
                # A server requires the id. A database store would look it up in ./mlflow.db.
                model_id=logged_model.model_id if is_tracking_server(self._store.uri) else None,
            )
        model_uri = f"models:/{self._name}/{model_version.version}"
        return RegisteredModel(
            self._name,
            int(model_version.version),
            model_uri,
            self._store.uri,
            self._format_serve_command(model_uri),
            request_command,
        )

    def _log_model(self, model: Recommender) -> LoggedModel:
        """Log `model` in the experiment. Its status is PENDING until all its files are written."""
        params = {
            sanitize_name(name): str(value)[:MAX_VALUE_LENGTH]
            for name, value in model.get_settings().items()
        }
        client = self._store.client
        with TemporaryDirectory() as directory:
            model_directory = _save_mlflow_model(model, Path(directory))
            with self._store.translate_errors():
                logged_model = client.create_logged_model(
                    self._store.experiment_id,
                    self._name.replace(".", "_"),  # Only a registered name may contain a dot.
                    params=params,
                )
                client.log_model_artifacts(logged_model.model_id, str(model_directory))
                return client.finalize_logged_model(logged_model.model_id, "READY")

    def _create_registered_model(self) -> None:
        try:
            self._store.client.create_registered_model(self._name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def _format_serve_command(self, model_uri: str) -> str:
        mlflow_command = self._store.format_mlflow_command(
            f"models serve -m {model_uri} --env-manager local --host {HOST} --port {SERVING_PORT}"
        )
        command = f"MLFLOW_DISABLE_TELEMETRY=true {mlflow_command}"
        # MLflow starts the `uvicorn` of PATH, which must be that of this environment.
        scripts_directory = sysconfig.get_path("scripts")
        if shutil.which("uvicorn") != shutil.which("uvicorn", path=scripts_directory):
            return f'PATH={shlex.quote(scripts_directory)}:"$PATH" {command}'
        return command


def _save_mlflow_model(model: Recommender, staging_directory: Path) -> Path:
    """Write `model` in MLflow's format below `staging_directory`, and return its directory."""
    model_path = staging_directory / "model.npz"
    code_directory = staging_directory / "code"
    model_directory = staging_directory / "mlflow_model"
    model.save(model_path)
    requirements = export_environment(model, code_directory)
    mlflow.pyfunc.save_model(
        model_directory,
        python_model=_SCRIPT_PATH,
        artifacts={"model": model_path.as_uri()},
        code_paths=sorted(map(str, code_directory.iterdir())),
        pip_requirements=requirements,
        # By default, MLflow adds the uv.lock of the working directory, and installs that instead.
        uv_project_path=staging_directory,
    )
    return model_directory


def _format_request_command(request: Mapping[str, Any]) -> str:
    url = f"http://{HOST}:{SERVING_PORT}/invocations"
    body = json.dumps({"inputs": [request]})
    return shlex.join(["curl", url, "-H", "Content-Type: application/json", "-d", body])
