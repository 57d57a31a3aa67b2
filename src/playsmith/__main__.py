from playsmith.cli import main

raise SystemExit(main())
