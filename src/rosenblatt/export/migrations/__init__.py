"""Turn the description in an older model file into today's. Nothing else knows of older formats.

Versions 2 and 3 only added fields, which may be absent. So one step serves versions 1 to 3.
"""

from typing import Any

from ..schema.section import Section
from . import to_version_4, to_version_5, to_version_6, to_version_7


def migrate(description: dict[str, Any], version: int) -> None:
    """Change the description in place. Its shapes are checked afterwards, as any file's are."""
    for made, step in enumerate([to_version_4, to_version_5, to_version_6, to_version_7], start=4):
        if version < made:
            step.migrate(Section(description))
