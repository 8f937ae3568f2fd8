"""Markdown tables, printed a row at a time."""


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|", flush=True)
