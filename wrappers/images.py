"""Generate the table that gives each image's stage in the Containerfile."""

from rendering import render_template
from steps import STEPS

DEFAULT_IMAGE_NAMESPACE = "localhost/cladeweave"


def render_files() -> dict[str, str]:
    """Return the text of `containers/images.tsv`, by its path."""
    stage_by_image = {}
    for step in STEPS:
        stage_by_image[step.name] = step.stage
        if step.neural_image_name and step.neural_stage:
            stage_by_image[step.neural_image_name] = step.neural_stage
    return {"containers/images.tsv": render_template("images.tsv.j2", stage_by_image=stage_by_image)}
