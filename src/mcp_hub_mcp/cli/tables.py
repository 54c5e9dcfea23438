"""Prints a command's table: folded to the terminal's width, or a line to a row when it is piped."""

from collections.abc import Sequence

_UNBROKEN_CHARS = 16  # a column whose cells are no longer than this is never folded


def print_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints the rows and a blank line. A cell is a `rich.text.Text`, or else plain text and never markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    cells = [[cell if isinstance(cell, Text) else Text(str(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(titles):
        is_short = all(len(row[place]) <= _UNBROKEN_CHARS for row in cells)
        table.add_column(title, no_wrap=is_short, overflow="fold")
    for row in cells:
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), end="\n\n")
