"""A result goes in and a HoloViews element comes out; no state and no widgets. Internal."""
