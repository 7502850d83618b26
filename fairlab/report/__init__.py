"""The saved analysis and the HTML report. Internal."""
