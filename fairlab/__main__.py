"""`python -m fairlab`."""

from fairlab.cli import main

raise SystemExit(main())
