"""The shipped recipes, one for each variant. Installed as `ernie_kit.configs`."""
