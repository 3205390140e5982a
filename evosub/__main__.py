from evosub.cli import main

raise SystemExit(main())
