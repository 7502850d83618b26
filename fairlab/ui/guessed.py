"""The former home of `fairlab.data.guessed`."""

from fairlab.data.guessed import FAVOURABLE, OUTCOME, PROTECTED, Guessed, guessed_in, sentences, still_guessed

__all__ = ["FAVOURABLE", "OUTCOME", "PROTECTED", "Guessed", "guessed_in", "sentences", "still_guessed"]
