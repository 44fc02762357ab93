"""From a config file and a few flags to one complete, checked dict. See docs/guides/configs.md."""

from ltssl.catalog import built_in
from ltssl.config.files import dump, import_custom, read_config
from ltssl.config.layers import Config, Overrides, merged, nested
from ltssl.config.loading import load_config
from ltssl.config.resolve import data_section

__all__ = [
    "Config",
    "Overrides",
    "built_in",
    "data_section",
    "dump",
    "import_custom",
    "load_config",
    "merged",
    "nested",
    "read_config",
]
