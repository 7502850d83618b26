"""Every Python of the tests looks for garbage seldom. With torch and Panel loaded, that is a fifth of its time."""

import gc

gc.set_threshold(200_000)
