from keras_partcrf.cli import main

raise SystemExit(main())
