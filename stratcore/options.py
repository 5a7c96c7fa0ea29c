"""What all options share. Each is a field of one model, which serves Python, the command, job files and the form."""

import csv
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from stratcore.errors import InputError, suggestion
from stratcore.registry import Registry


def _pairs(value: Any) -> Any:
    """Accept ["NAME=VALUE", ...], as a command line gives it, or the form's rows, for a mapping."""
    if not isinstance(value, list):
        return value
    if all(isinstance(row, dict) for row in value):
        if not all(row.get("column") and row.get("value") not in (None, "") for row in value):
            raise ValueError("give each row a column and a value")
        pairs = [(str(row["column"]).strip(), row["value"]) for row in value]
    elif all("=" in str(item) for item in value):
        pairs = [str(item).rpartition("=")[::2] for item in value]
    else:
        raise ValueError("write each one as COLUMN=VALUE")
    return dict(pairs)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else value


def _comma_list(value: Any) -> Any:
    """A level that has a comma stands in double quotes."""
    if not isinstance(value, str):
        return value
    return [part.strip() for row in csv.reader(value.splitlines(), skipinitialspace=True) for part in row]


if TYPE_CHECKING:
    Location = str | os.PathLike[str]
else:  # a form and a manifest want text
    Location = Annotated[str, BeforeValidator(_path_as_text)]
Locations = Annotated[
    list[Location], BeforeValidator(lambda value: [value] if isinstance(value, str | os.PathLike) else value)
]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Key = Annotated[str, BeforeValidator(lambda value: "+".join(map(str, value)) if isinstance(value, list) else value)]
"""A column, or several that count as one."""
Pairs = BeforeValidator(_pairs)
Levels = Annotated[dict[str, Annotated[list[str], BeforeValidator(_comma_list)]], Pairs]
Seed = Annotated[int, Field(ge=0, description="Seed of every random draw. The same seed repeats the result.")]


def number_from_environment(variable: str, default: float) -> float:
    """For what depends on the machine, and not on the job."""
    try:
        return TypeAdapter(Annotated[float, Field(gt=0, le=500_000)]).validate_python(
            os.environ.get(variable) or default
        )
    except ValidationError:
        raise InputError(f"{variable} must be a number above 0 and up to 500,000, such as {default:g}.") from None


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    purpose: ClassVar[str] = ""
    """The heading, in the help, of the options that a class declares itself."""

    @classmethod
    def purpose_of(cls, key: str) -> str:
        owners = (owner for owner in reversed(cls.__mro__) if issubclass(owner, Options))
        return next(owner for owner in owners if key in owner.model_fields).purpose

    def idle(self) -> dict[str, str]:
        """The options that cannot take effect beside the others, each with the reason."""
        return {}

    @field_validator("*", mode="before")
    @classmethod
    def _without_enter(cls, value: Any) -> Any:
        """The form's boxes take Enter as text."""
        if isinstance(value, list):
            return [cls._without_enter(item) for item in value]
        return value.strip("\r\n") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _refuse_idle(self, info: ValidationInfo) -> Self:
        for key, reason in self.idle().items():
            default = type(self).model_fields[key].default
            if info.context == "forgive":
                setattr(self, key, default)
            elif getattr(self, key) != default:
                raise ValueError(f"{key}: it {reason}, so it would have no effect. Remove it.")
        return self

    def in_effect(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(self.idle()))

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the options, or name each wrong key."""
        try:
            return cls(**values)
        except ValidationError as error:
            problems: dict[str, list[str]] = {}
            for problem in error.errors():
                key = str(problem["loc"][0]) if problem["loc"] else ""
                reason = problem["msg"].removeprefix("Value error, ")
                if problem["type"] == "extra_forbidden":
                    reason = f"there is no such option. {suggestion(key, cls.model_fields)}"
                problems.setdefault(f"{key}: " if key else "", []).append(reason)
            raise InputError("\n".join(key + "; or: ".join(reasons) for key, reasons in problems.items())) from None

    @classmethod
    def given(cls, arguments: Mapping[str, Any]) -> Self:
        """The options among a function's arguments, where None means the default."""
        return cls.checked(**{key: arguments[key] for key in cls.model_fields if arguments.get(key) is not None})

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The options that a larger set holds, such as a manifest's, with any idle one at its default."""
        return cls.model_validate({key: values[key] for key in cls.model_fields if key in values}, context="forgive")

    @classmethod
    def help_for(cls, key: str) -> str:
        """An option's description, with each registry entry that it can name."""
        field = cls.model_fields[key]
        marks = [*field.metadata, *(mark for item in get_args(field.annotation) for mark in get_args(item))]
        entries = [f"{entry.name}: {entry.about}." for mark in marks if isinstance(mark, Registry) for entry in mark]
        return " ".join([field.description or "", *entries])
