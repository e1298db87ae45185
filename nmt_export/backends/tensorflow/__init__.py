"""SavedModels: their operations, their text handling, writing and opening."""
