"""SHIM"""

from fairlab.data.guesses import FAVOURABLE as FAVOURABLE
from fairlab.data.guesses import OUTCOME as OUTCOME
from fairlab.data.guesses import PROTECTED as PROTECTED
from fairlab.data.guesses import Guessed as Guessed
from fairlab.data.guesses import guessed_in as guessed_in
from fairlab.data.guesses import still_guessed as still_guessed
from fairlab.data.guesses import unconfirmed as unconfirmed
