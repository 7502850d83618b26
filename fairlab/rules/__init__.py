"""Rule mining, the DAAR classifier, scorecards and their trade-offs. Internal."""
