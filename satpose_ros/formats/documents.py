"""JSON and YAML files, with errors of one line."""

import json
import re
from pathlib import Path
from typing import Any

import yaml


def read_json(path: Path, max_bytes: int) -> Any:
    try:
        return json.loads(read_content(path, max_bytes), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from error
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_yaml(path: Path, max_bytes: int) -> Any:
    """Every scalar comes as text, and tags such as OpenCV's mean nothing."""
    # OpenCV's first line is not YAML.
    content = re.sub(rb"%YAML[: ]1\.\d", b"", read_content(path, max_bytes), count=1)
    # `ros2 topic echo` ends a message with the line that starts another document.
    content = re.sub(rb"\n---\s*\Z", b"\n", content)
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"not valid YAML{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not valid YAML: {error}") from error


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return without_repeats(self.construct_pairs(node, deep))

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few aliases can stand for billions of numbers.
        if self.check_event(yaml.AliasEvent):
            raise ValueError("YAML aliases are not supported")
        return super().compose_node(parent, index)


def read_content(path: Path, max_bytes: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"larger than the limit of {max_bytes // 2**20} MiB")
    if not content.strip():
        raise ValueError("the file is empty")
    return content


def without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if mapping.setdefault(str(key), value) != value:
            raise ValueError(f"{key} is given twice, with different values")
    return mapping
