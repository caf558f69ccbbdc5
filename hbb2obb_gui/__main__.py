from hbb2obb_gui.cli.main import main

raise SystemExit(main())
