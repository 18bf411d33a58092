"""Synthetic data, training, calibration and MLflow."""
