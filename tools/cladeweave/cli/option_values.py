"""Builds the library's settings from a command's options, and checks that no option is dropped."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class OptionValues:
    """The values of a command's options, each of which must be used before the `with` block ends.

    An option is matched to a settings field by name. Without this check, renaming the field would silently replace
    the user's value with the field's default.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self._unused_names = set(values)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and self._unused_names:
            raise TypeError(f"the options {sorted(self._unused_names)} match no settings field")

    def __getitem__(self, name: str) -> Any:
        """Return an option's value, and mark it as used."""
        self._unused_names.discard(name)
        return self._values[name]

    def ignore(self, *names: str) -> None:
        """Mark options as used that do not apply to this run."""
        self._unused_names.difference_update(names)

    def build[T: DataclassInstance](self, settings_type: type[T], **overrides: Any) -> T:
        """Return a dataclass whose fields come from `overrides` or from the options of the same name."""
        arguments = {field.name: self[field.name] for field in fields(settings_type) if field.name in self._values}
        return settings_type(**arguments | overrides)
