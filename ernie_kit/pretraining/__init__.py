"""Pretraining: from a recipe to a plan, and from the plan to a model."""
