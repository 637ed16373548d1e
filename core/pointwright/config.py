"""Typed settings, read from YAML with `key=value` overrides, and one-line validation errors."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pointwright.errors import PointwrightError
from pointwright.files import read_text


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def validate[Model: BaseModel](schema: type[Model], value: object, where: str) -> Model:
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the better hint.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise PointwrightError(f"{where}: {describe_problem(problem, schema)}.") from None


def describe_problem(problem: Mapping[str, Any], schema: type[BaseModel] | None = None) -> str:
    key = ".".join(str(step) for step in problem["loc"])
    if problem["type"] == "extra_forbidden":
        known = _dotted_keys(schema) if schema else []
        close = difflib.get_close_matches(key, known, n=1)
        return f"unknown key `{key}`. " + (f"Use `{close[0]}`, or remove it" if close else "Remove it")
    if problem["type"] == "missing":
        return f"`{key}` is missing. Add it"
    reason = problem["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    return (
        f"`{key}` is {problem['input']!r:.60}, but {reason}"
        if key and not isinstance(problem["input"], dict)
        else reason
    )


def load_settings[Model: BaseModel](schema: type[Model], path: Path, overrides: Sequence[str] = ()) -> Model:
    values = _parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise PointwrightError(f"{path} holds no `key: value` lines. Start from a file in configs/.")
    for override in overrides:
        _apply_override(values, override)
    return validate(schema, values, path.name)


def load_words(path: Path) -> Any:
    return parse_words(read_text(path), str(path))


def parse_words(text: str, where: str) -> Any:
    """YAML in which every value is text, so that a button called No or 10 keeps its name."""
    return _parse_yaml(text, where, _WordLoader)


def _apply_override(values: dict[str, Any], override: str) -> None:
    dotted, equals, text = override.partition("=")
    if not equals:
        raise PointwrightError(f"`{override}` is not an override. Write key=value, such as train.epochs=2.")
    *sections, key = dotted.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[key] = _parse_yaml(text, f"The value of {dotted}")


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first, which would drop a whole section unseen."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _WordLoader(_UniqueKeyLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # type: ignore[misc]

    def construct_scalar(self, node: Any) -> str:
        """JSON spells an emoji as two escapes, which YAML leaves as halves."""
        return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _parse_yaml(text: str, where: str, loader: type[_UniqueKeyLoader] = _UniqueKeyLoader) -> Any:
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PointwrightError(f"{where} is not valid YAML{line}: {error.problem}. Mend it there.") from None
    except ValueError as error:
        raise PointwrightError(f"{where} holds an impossible date or number ({error}). Quote it.") from None
    except yaml.YAMLError:
        raise PointwrightError(f"{where} holds control characters. Save it as plain UTF-8 text.") from None


def _dotted_keys(schema: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in schema.model_fields.items():
        name = field.alias or name
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in _dotted_keys(field.annotation)]
    return keys
