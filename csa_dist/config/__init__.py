"""One validated, serialisable configuration, and the recipes that fill it."""

from csa_dist.config.loading import Overrides, Recipe, flatten, load_config, read_yaml, to_yaml
from csa_dist.config.schema import Config

__all__ = ["Config", "Overrides", "Recipe", "flatten", "load_config", "read_yaml", "to_yaml"]
