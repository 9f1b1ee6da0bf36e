"""Markdown tables."""


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    print(f"### {title} (measured)\n", *lines, "", sep="\n", flush=True)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
