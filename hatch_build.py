"""Leave py-spy out where it has no wheel, as on musl, and would need a Rust compiler. No marker names the C library."""

from __future__ import annotations

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = list(self.config["dependencies"])
        if any(tag.startswith(tuple(self.config["py-spy-platforms"])) for tag in platform_tags()):
            metadata["dependencies"].append(self.config["py-spy"])
