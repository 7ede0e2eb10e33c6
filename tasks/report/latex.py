"""A table for a paper. It needs only the package booktabs, and compiles whatever the names hold."""

import re
import unicodedata
from collections.abc import Sequence

from discordant.tasks.report.document import Best, Numeric, PaperTable, Top, cut_rows, printable

ROWS_PER_PAGE = 40
SPECIAL = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # which, as a star, would be read as an option of the row break before it
    "*": "{*}",
    "–": "--",
    "−": "$-$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "²": "$^2$",
    "α": r"$\alpha$",
    "χ": r"$\chi$",
}
# The letters beyond ASCII that pdfLaTeX sets without any package.
PLAIN_LETTERS = "ßæÆøØœŒłŁ"
PLAIN_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
LATIN_END = 0x180
PREAMBLE = r"""% Needs \usepackage{booktabs}. With graphicx too, a table that is wider than the text shrinks to fit.
\providecommand{\fitwidth}[1]{\sbox0{#1}\ifdefined\resizebox\ifdim\wd0>\linewidth
  \sbox0{\resizebox{\linewidth}{!}{#1}}\fi\fi\usebox0}
"""
FALLBACK = r"""% XeLaTeX and LuaLaTeX set any character that their font has. pdfLaTeX shows its code point.
\providecommand{\anycharacter}[2]{\ifdefined\Umathcode#1\else{[U+#2]}\fi}
"""


def latex_table(table: PaperTable, top: Top = None) -> str:
    """Write a table with every row, unless `top` says otherwise. One too long for a page takes several floats."""
    grid = cut_rows(table.grid, top or "all")
    columns = "".join("r" if isinstance(title, Numeric) else "l" for title in grid.header)
    floats = []
    for start in range(0, len(grid.rows), ROWS_PER_PAGE):
        caption = rf"\caption{{{escape(f'{table.caption} {grid.left_out}'.strip())}}}\label{{tab:{table.name}}}"
        lines = [
            r"\begin{table}[tbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            r"\addtocounter{table}{-1}\caption{Continued.}" if start else caption,
            rf"\smallskip\fitwidth{{\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            _row(grid.header),
            r"\midrule",
            *map(_row, grid.rows[start : start + ROWS_PER_PAGE]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines) + "\n")
    text = "".join(floats)
    return PREAMBLE + (FALLBACK if r"\anycharacter" in text else "") + text


def _row(cells: Sequence[str]) -> str:
    return (
        " & ".join(rf"\textbf{{{escape(cell)}}}" if isinstance(cell, Best) else escape(cell) for cell in cells) + r" \\"
    )


def escape(text: str) -> str:
    """Make a user's text plain text in LaTeX."""
    apart = re.split(r"(?<=[-',])(?=[-',])", printable(text))  # as "--" would become a dash
    return "{}".join("".join(map(_character, part)) for part in apart)


def _character(character: str) -> str:
    if character in SPECIAL or character.isascii() or character in PLAIN_LETTERS:
        return SPECIAL.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if ord(character) < LATIN_END and len(parts) == 2 and parts[1] in PLAIN_ACCENTS and parts[0].isalpha():
        return character
    return rf"\anycharacter{{{character}}}{{{ord(character):04X}}}"
