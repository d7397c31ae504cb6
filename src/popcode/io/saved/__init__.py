"""The format of saved models, which docs/reference/saved-models.md lists name by name."""
