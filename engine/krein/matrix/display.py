"""Named facts as a small table, for a terminal or a notebook."""

from html import escape


def text_table(rows: dict[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{name:<{width}}  {text}" for name, text in rows.items())


def html_table(title: str, rows: dict[str, str]) -> str:
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    body = "".join(
        f"<tr>{cell('th', escape(name))}{cell('td', escape(text))}</tr>"
        for name, text in rows.items()
    )
    return f"<table><caption>{escape(title)}</caption>{body}</table>"
