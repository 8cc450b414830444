"""What `n_estimators="auto"` does."""
