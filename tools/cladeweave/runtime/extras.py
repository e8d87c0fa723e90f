"""Checks whether the optional dependencies are installed."""

from importlib.util import find_spec
from typing import Literal

from cladeweave.errors import InputError

type Extra = Literal["study", "lm"]

_MODULES_BY_EXTRA: dict[Extra, tuple[str, ...]] = {
    "study": ("matplotlib", "networkx", "pyrodigal", "scipy", "umap", "xgboost"),
    "lm": ("huggingface_hub", "matplotlib", "sklearn", "tokenizers", "torch", "transformers", "yaml"),
}


def format_install_hint(extra: Extra) -> str:
    """Return the instruction that installs `extra`, for use in a message."""
    return f'run `pip install ".[{extra}]"` in the cladeweave source directory'


def has_extra(extra: Extra) -> bool:
    """Return whether every module of `extra` is installed, without importing any."""
    return all(map(find_spec, _MODULES_BY_EXTRA[extra]))


def require_extra(extra: Extra, feature: str = "this command") -> None:
    """Raise `InputError` if `extra` is not installed. `feature` names what needs it."""
    if not has_extra(extra):
        raise InputError(f"{feature} needs the `{extra}` extra; {format_install_hint(extra)}")
