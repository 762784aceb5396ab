"""How errors name a form's field or the API's parameter, and say what is wrong with it."""

from collections.abc import Mapping
from typing import Any

from detector.model.errors import Option

_LABELS = {
    "action": "What was done",
    "at": "When",
    "at_m": "Metres from A",
    "budget_hours": "Budget",
    "by": "Your name",
    "direction": "Shot from",
    "end": "At end",
    "fibers": "Fiber",
    "files": "Trace",
    "from_c": "From (°C)",
    "kind": "What",
    "launch_m": "Launch cord",
    "q": "Search",
    "reason": "Why",
    "retest": "Re-test",
    "to_c": "To (°C)",
}
_FIELD_CLAUSES = {
    "at": " with the right time under “Taken”",
    "end": ", under “At end”",
    "force": ", or tick “Force it”",
}
_PROBLEMS = {
    "missing": "must be filled in",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number, such as 1.5",
    "greater_than": "must be more than {gt:,g}",
    "greater_than_equal": "must be at least {ge:,.10g}",
    "less_than_equal": "must be at most {le:,.10g}",
    "string_too_long": "may have at most {max_length:,} characters",
    "enum": "must be {expected}",
    "literal_error": "must be {expected}",
}


def field_label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def describe_field_fault(name: str, fault: Mapping[str, Any]) -> str:
    """Says what is wrong with a form's field. `fault` is one of pydantic's errors."""
    problem = _PROBLEMS.get(fault["type"], "cannot be read").format_map(fault.get("ctx", {}))
    problem = problem.replace("'", "").replace("_", " ")
    where = " in this address" if fault["loc"][0] == "query" else ""
    return f"“{field_label(name)}” {problem}{where}"


def as_parameter(option: Option) -> str:
    choices = " or ".join(f"`{option.name}={value}`" for value in option.values)
    return option.clause.format(choices or f"`{option.name}`")


def as_field(option: Option) -> str:
    """Words an error's option as a form's field. An option that no form has is left out."""
    return _FIELD_CLAUSES.get(option.name, "")
