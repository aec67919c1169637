"""The base of the one-call models: settings, seeding, saving, loading and reporting."""

import numbers
from abc import ABC, abstractmethod
from operator import attrgetter
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from torch_geometric_hmn.estimator.file_layout import Contents, Layout
from torch_geometric_hmn.io.output import archive
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike

State = TypeVar("State")
_NOT_SAVED = ("device", "progress")
_MISFITS = LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError


class _NotFitted(NotFittedError, RuntimeError):
    pass


def learned(path: str, doc: str) -> Any:
    """A read-only attribute, at this dotted path in what the fit learned."""
    return property(attrgetter(f"_fitted.{path}"), doc=doc)


class Estimator(BaseEstimator, ABC, Generic[State]):
    """A model in scikit-learn's manner, so ``clone``, ``get_params`` and ``set_params`` work.

    Each takes ``seed``, ``device`` and ``progress``. Settings take effect at the next ``fit``.
    The global generator is left alone, so fits may run in several threads.

    Attributes:
        metadata: Anything of yours that JSON can hold. It is saved with the model.
    """

    _layout: ClassVar[Layout]

    def __init__(
        self,
        seed: int = 0,
        *,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.seed, self.device, self.progress = seed, device, progress
        self.metadata: dict[str, Any] = {}
        self._state: State | None = None
        self._check_settings()

    @abstractmethod
    def report(self) -> str:
        """How well the fit did on what it held out, as text."""

    def save(self, path: PathLike) -> None:
        """Writes one file, which loads without running code."""
        layout, fitted, settings = self._layout, self._fitted, self._fitted_settings
        fields = {layout.settings_under: settings} if layout.settings_under else settings
        contents = Contents({**fields, "metadata": self.metadata})
        layout.fitted.write(fitted, contents)
        archive.write_archive(
            path, contents.tensors, contents.fields, kind=layout.kind, version=layout.version
        )

    @classmethod
    @on_cpu
    def load(
        cls,
        path: PathLike,
        *,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Reads what :meth:`save` wrote, without running code from it, onto ``device`` or the CPU.

        Raises:
            ArchiveError: If the file is cut off, damaged, of another kind or newer.
        """
        layout, self = cls._layout, cls(device=device, progress=progress)
        tensors, fields, version = archive.read_archive(
            path, kind=layout.kind, version=layout.version
        )
        contents = Contents(fields, tensors, device or "cpu")
        try:
            for older in range(version, layout.version):
                layout.migrations[older](contents)
            fields = contents.fields = {**layout.defaults, **contents.fields}
            settings = fields[layout.settings_under] if layout.settings_under else fields
            self.set_params(**{name: settings[name] for name in self._settings()})
            self.metadata, fitted = fields["metadata"], layout.fitted.read(contents)
            layout.check(contents)
        except _MISFITS as error:
            message = f"{path} is damaged ({error!r:.100}): save the model anew"
            raise archive.ArchiveError(message) from error
        return self._keep(fitted)

    @classmethod
    def is_in(cls, path: PathLike) -> bool:
        """Whether the file says that it holds such a model."""
        return archive.archive_kind(path) == cls._layout.kind

    def set_params(self, **params: object) -> Self:
        """Changes settings for the next fit, and checks them as the constructor does."""
        type(self)(**self.get_params() | params)
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def _check_settings(self) -> None:
        if not isinstance(self.seed, numbers.Integral) or not -(2**63) <= self.seed < 2**64:
            raise ValueError(f"'seed' is {self.seed!r}. Give a whole number of up to 64 bits.")

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name not in _NOT_SAVED}

    def _keep(self, fitted: State) -> Self:
        self._state, self._fitted_settings = fitted, self._settings()
        return self

    @property
    def _fitted(self) -> State:
        if self._state is None:
            name = type(self).__name__
            raise _NotFitted(f"This {name} is not fitted. Call fit, or load a saved one.")
        return self._state
