"""The settings, the pipeline, the findings and the saved file. Internal."""
