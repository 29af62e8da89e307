"""`filter_node`'s parameter file, for running the filter offline."""

import logging
from pathlib import Path

from pydantic import ValidationError

from satpose_ros.errors import first_fault, reading
from satpose_ros.formats.documents import read_yaml
from satpose_ros.navigation.settings import FilterSettings

_MAX_BYTES = 2**20
_PARAMETERS = "ros__parameters"


def read_filter_settings(path: Path) -> FilterSettings:
    """From the sections for every node and for the one named `filter`, or from a plain mapping."""
    with reading(path):
        content = read_yaml(path, _MAX_BYTES)
        if not isinstance(content, dict):
            raise ValueError("parameters are a mapping of names to values")
        nodes = {name: one[_PARAMETERS] for name, one in content.items() if _is_node(one)}
        sections = [
            values
            for leaf in ("**", "filter")
            for name, values in nodes.items()
            if name.split("/")[-1] == leaf
        ]
        if nodes and not sections:
            raise ValueError("it has no section for /** or for filter")
        values = {name: value for section in sections or [content] for name, value in section.items()}
        try:
            settings = FilterSettings.model_validate(values, strict=False)
        except ValidationError as error:
            raise ValueError(first_fault(error)) from error
        if not settings.model_fields_set:
            raise ValueError("it sets none of the filter's parameters")
    if others := values.keys() - FilterSettings.model_fields.keys():
        logging.getLogger(__name__).warning("%s: not used offline: %s", path, ", ".join(sorted(others)))
    return settings


def _is_node(section: object) -> bool:
    return isinstance(section, dict) and isinstance(section.get(_PARAMETERS), dict)
