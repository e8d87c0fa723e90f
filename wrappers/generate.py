"""Write the Nextflow modules and parameters, the Galaxy tools, the table of images and `docs/commands.md`.

Their sources are the click commands, the step table in `steps` and the templates in `templates`. Run this script after
changing any of those.
"""

from pathlib import Path

import command_reference
import galaxy_tools
import images
import nextflow_metadata
import nextflow_modules
import nextflow_parameters

ROOT = Path(__file__).resolve().parents[1]


def render_files() -> dict[str, str]:
    """Return the text of every generated file, by its path within the repository."""
    return (
        nextflow_modules.render_files()
        | nextflow_metadata.render_files()
        | nextflow_parameters.render_files()
        | galaxy_tools.render_files()
        | images.render_files()
        | command_reference.render_files()
    )


def write_files() -> None:
    """Write every generated file into the repository."""
    for relative_path, text in render_files().items():
        path = ROOT / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_files()
