import sys

from tools.differential.main import main

sys.exit(main())
