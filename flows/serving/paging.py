"""Reads all the rows of a query, which Prefect's API hands out in pages."""

from collections.abc import Callable
from typing import Any

PAGE = 200  # the most rows that the API returns at once


def every[Row](read: Callable[..., list[Row]], **query: Any) -> list[Row]:
    """All are read before any is changed, which would shift the pages."""
    rows: list[Row] = []
    while True:
        rows += (page := read(**query, limit=PAGE, offset=len(rows)))
        if len(page) < PAGE:
            return rows
