"""Pretraining tasks: the examples that each builds, its loss, and the stages that they run in."""
