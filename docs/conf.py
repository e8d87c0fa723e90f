"""Sphinx's settings for the manual. Build it with `sphinx-build --fail-on-warning docs build/site`."""

from cladeweave import __version__

project = "cladeweave"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings say in words what each argument may be
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"cladeweave {release}"
html_show_copyright = False
