"""The syntax of quoted labels and comments, which Newick and NEXUS have in common.

The patterns are fragments for use in `re.VERBOSE` expressions. Their quantifiers are possessive (`++`, `*+`), so that
an unclosed quote or bracket cannot cause exponential backtracking.
"""

QUOTED_LABEL_PATTERN = r"""(?:
    ' (?: [^']++ | '' )*+ '  # in single quotes, where a doubled quote stands for one
    | " [^"]*+ "             # in double quotes
)"""

COMMENT_PATTERN = r"""(?:
    \[ (?:
        [^\[\]]++            # text
        | \[ [^\[\]]*+ \]    # one level of nested brackets
    )*+ \]
)"""


def unquote_label(token: str) -> str:
    """Return the label that a quoted or unquoted token stands for."""
    if token[0] == "'":
        return token[1:-1].replace("''", "'")
    if token[0] == '"':
        return token[1:-1]
    return token.rstrip()
