"""The training loop and a run's life. It knows neither pretraining nor any task."""
