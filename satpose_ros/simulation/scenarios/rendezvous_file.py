"""A scenario from a built-in name or a YAML file."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from satpose_ros.errors import SatposeError, first_fault, reading
from satpose_ros.formats.documents import read_yaml
from satpose_ros.runtime.bundle import MANIFEST
from satpose_ros.simulation.scenarios.rendezvous_config import BUILT_IN, Scenario

_MAX_BYTES = 2**20
NAMES = ", ".join(BUILT_IN)


def load_scenario(given: str, **overrides: object) -> Scenario:
    """Those of the `overrides` that are not None replace the scenario's own values."""
    path = Path(given)
    with reading(path):
        if (content := _built_in(given)) is None:
            if not path.is_file():
                raise SatposeError(f"{given}: neither a YAML file nor a built-in scenario ({NAMES})")
            content = _read(path)
        try:
            return Scenario.model_validate(
                content | {name: value for name, value in overrides.items() if value is not None}
            )
        except ValidationError as error:
            raise ValueError(first_fault(error)) from error


def _built_in(name: str) -> dict[str, Any] | None:
    return BUILT_IN.get(name.replace("-", "_"))


def _read(path: Path) -> dict[str, Any]:
    content = read_yaml(path, _MAX_BYTES)
    if not isinstance(content, dict):
        raise ValueError("a scenario is a mapping of keys to values, such as duration_s: 60")
    if isinstance(model := content.get("model"), str) and (path.parent / model / MANIFEST).is_file():
        content["model"] = str(path.parent / model)
    if "base" not in content:
        return content
    if (base := _built_in(str(content.pop("base")))) is None:
        raise ValueError(f"base: the built-in scenarios are {NAMES}")
    sections = {
        name: base[name] | value
        for name, value in content.items()
        if isinstance(value, dict) and isinstance(base.get(name), dict)
    }
    return base | content | sections
