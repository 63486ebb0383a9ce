"""The values that one key of a search may take: a list of choices, or a range."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from csa_dist.errors import InputError, suggest

MAX_CHOICES = 1000
DIGITS = 4
"""Numbers are drawn to this many significant digits, so that what is printed is what ran."""


@dataclass(frozen=True)
class Choice:
    values: list[Any]

    def grid(self) -> list[Any]:
        return self.values

    def ends(self) -> list[Any]:
        return self.values

    def sample(self, random: np.random.Generator) -> Any:
        return self.values[random.integers(len(self.values))]


class Range(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    low: float
    high: float
    log: bool = False
    points: int = Field(5, ge=2, le=MAX_CHOICES)  # in a grid search
    whole: bool

    def grid(self) -> list[Any]:
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, self.points)
        return list(dict.fromkeys(map(self.rounded, spaced)))

    def ends(self) -> list[Any]:
        return [round(end) if self.whole else end for end in (self.low, self.high)]

    def sample(self, random: np.random.Generator) -> Any:
        low, high = (self.low - 0.5, self.high + 0.5) if self.whole else (self.low, self.high)
        if self.log:
            return self.rounded(math.exp(random.uniform(math.log(low), math.log(high))))
        return self.rounded(random.uniform(low, high))

    def rounded(self, number: float) -> float:
        inside = min(max(float(number if self.whole else f"{number:.{DIGITS}g}"), self.low), self.high)
        return round(inside) if self.whole else inside


Domain = Choice | Range


def read_domain(key: str, given: Any, section: type[BaseModel]) -> Domain:
    """From what a space file has under `key`: one value, a list, `{values: [...]}` or a range."""
    if isinstance(given, dict) and set(given) != {"values"}:
        return _read_range(key, given, section)
    return Choice(read_values(key, given["values"] if isinstance(given, dict) else given, section))


def read_values(key: str, given: Any, section: type[BaseModel]) -> list[Any]:
    """One value or a list of them, each spelled as the configuration spells it, and none twice."""
    values = given if isinstance(given, list) else [given]
    if not 1 <= len(values) <= MAX_CHOICES:
        raise InputError(f"{key} lists {len(values):,} values, and needs from 1 to {MAX_CHOICES:,}.")
    spelled = [_spelled(key, value, section) for value in values]
    return list({json.dumps(value): value for value in spelled}.values())


def _read_range(key: str, given: dict[Any, Any], section: type[BaseModel]) -> Range:
    known = ("low", "high", "log", "points")
    for name in given:
        if name not in known:
            hint = suggest(str(name), [*known, "when"])
            raise InputError(
                f"{key} has '{name}'.{hint} Give a list of values, or a range with low and high."
            )
    kinds = json.dumps(section.model_json_schema()["properties"][key.split(".")[1]])
    if '"number"' not in kinds and '"integer"' not in kinds:
        raise InputError(f"{key} is not a number, so it needs a list of values and not a range.")
    try:
        domain = Range(**given, whole='"number"' not in kinds)
    except ValidationError as error:
        raise InputError(f"{key}: {first_problem(error)}.") from None
    if domain.low >= domain.high:
        raise InputError(f"{key} has an empty range: low is {domain.low:g} and high is {domain.high:g}.")
    if domain.log and domain.low <= 0:
        raise InputError(f"{key} has log: true, so low must be above 0.")
    read_values(key, [domain.low, domain.high], section)
    return domain


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{problem['loc'][0]} {_complaint(error)}"


def _complaint(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "missing":
        return "is missing"
    return f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r:.60}"


def _spelled(key: str, value: Any, section: type[BaseModel]) -> Any:
    name = key.split(".")[1]
    try:
        spelled = section.model_validate({name: value}).model_dump(mode="json")[name]
    except ValidationError as error:
        raise InputError(f"{key}: {_complaint(error)}.") from None
    if key != "csa.weight":
        return spelled
    if len(spelled) != 1:
        raise InputError(f"csa.weight is drawn for each layer, so list single numbers, not {spelled}.")
    return spelled[0]
