"""Leave a dependency out where it has no wheel, and would need a compiler. No marker names the C library."""

from __future__ import annotations

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = list(self.config["dependencies"])
        for entry in self.config["where-built"]:
            if any(tag.startswith(tuple(entry["platforms"])) for tag in platform_tags()):
                metadata["dependencies"].append(entry["requirement"])
