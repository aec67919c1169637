"""Errors that carry the argument to change as data, so that a command can name its own flag."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """A Python argument that a message suggests. A value of ``...`` is the user's to choose."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return f"`{self.name}={'...' if self.value is ... else repr(self.value)}`"


class OptionError(ValueError):
    """An error whose message is made of text and of the arguments that would settle it.

    Example:
        >>> error = OptionError("pass ", Option("sep", ";"))
        >>> str(error), error.options
        ("pass `sep=';'`", [Option(name='sep', value=';')])
    """

    def __init__(self, *parts: str | Option) -> None:
        self.parts = parts
        super().__init__(self.worded(str))

    @property
    def options(self) -> list[Option]:
        """The arguments that the message suggests."""
        return [part for part in self.parts if isinstance(part, Option)]

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with each argument as ``spell`` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)
