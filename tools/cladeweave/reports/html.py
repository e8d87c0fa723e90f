"""Renders the HTML pages. Each is one file that requests nothing from the network."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cladeweave import __version__
from cladeweave.io.outputs import write_text

_PACKAGE_DIRECTORY = Path(__file__).parent


class EmbeddedPlot(NamedTuple):
    """A PNG image for the `render_plots` macro."""

    caption: str
    base64_png: str


def write_page(path: Path, template_name: str, **context: Any) -> None:
    """Render a file of `templates/` to `path`. Every value in `context` is escaped."""
    write_text(path, _create_environment().get_template(template_name).render(context))


def embed_plots(directory: Path, captions: Mapping[str, str]) -> list[EmbeddedPlot]:
    """Return those of the named plots that exist.

    Args:
        directory: The result directory, which holds each plot as `plots/NAME.png`.
        captions: The caption of each plot, by name, in page order.
    """
    plots = []
    for name, caption in captions.items():
        path = directory / f"plots/{name}.png"
        if path.exists():
            plots.append(EmbeddedPlot(caption, b64encode(path.read_bytes()).decode()))
    return plots


def _read_asset(name: str) -> str:
    return (_PACKAGE_DIRECTORY / "assets" / name).read_text(encoding="utf-8")


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_PACKAGE_DIRECTORY / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(version=__version__, read_asset=_read_asset)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":"), "allow_nan": False}
    return environment
