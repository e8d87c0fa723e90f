"""Render the Jinja2 templates in `wrappers/templates`."""

import re
from pathlib import Path
from xml.sax.saxutils import escape

import jinja2

# Groovy and Cheetah are full of `${...}` and `#`, so their templates use `<< >>`, `<% %>` and `<# #>`.
_ANGLE_DELIMITED_SUFFIXES = (".nf.j2", ".config.j2", ".cheetah.j2")

_MARKDOWN_TOKEN = re.compile(r"(?P<code>`[^`]*`)|(?P<flag>(?<![\w-])--[a-z][\w-]*)|[*<\[\\]")


def convert_to_markdown(text: str) -> str:
    """Convert a help text to Markdown. Its code spans are kept, and its other markup characters are escaped.

    A flag becomes a code span, because Sphinx would otherwise typeset its two hyphens as a dash.
    """

    def convert_token(match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        return f"`{match[0]}`" if match["flag"] else f"\\{match[0]}"

    return _MARKDOWN_TOKEN.sub(convert_token, text)


def _escape_xml(text: str) -> str:
    """Escape an XML text node or double-quoted attribute. Unlike Jinja2's own filter, this keeps apostrophes."""
    return escape(text, {'"': "&quot;"})


_BRACE_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_BRACE_ENVIRONMENT.filters["escape_xml"] = _escape_xml
_BRACE_ENVIRONMENT.filters["convert_to_markdown"] = convert_to_markdown
_ANGLE_ENVIRONMENT = _BRACE_ENVIRONMENT.overlay(
    variable_start_string="<<",
    variable_end_string=">>",
    block_start_string="<%",
    block_end_string="%>",
    comment_start_string="<#",
    comment_end_string="#>",
)


def render_template(template_name: str, **variables: object) -> str:
    """Render a template with the delimiters that suit its language.

    Args:
        template_name: The template's path within `wrappers/templates`.
        **variables: The template's variables.

    Raises:
        jinja2.UndefinedError: If the template uses a variable that is not given.
    """
    environment = _ANGLE_ENVIRONMENT if template_name.endswith(_ANGLE_DELIMITED_SUFFIXES) else _BRACE_ENVIRONMENT
    return environment.get_template(template_name).render(variables)
