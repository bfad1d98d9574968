"""`python -m kinkbook` is the `kinkbook` command."""

from kinkbook.cli import main

raise SystemExit(main())
