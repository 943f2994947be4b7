#!/bin/sh
# Sets up, and runs the tests. Arguments go to pytest.
. "$(dirname "$0")/setup.sh"
exec "$VENV/bin/python" -m pytest "$@"
