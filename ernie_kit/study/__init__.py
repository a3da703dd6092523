"""Whether the knowledge helped: probes of a model, and comparisons of recipes."""
