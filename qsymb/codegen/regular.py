"""Removal of removable singularities."""

from typing import Any


def regularised(entries: Any, parts: Any) -> Any:
    return None


def is_stable(entries: Any, parts: Any) -> bool:
    return False
