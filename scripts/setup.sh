#!/bin/sh
# Makes the environment in $VENV (.venv unless set), and gets Java for Komoran where it can.
# $PYTHON chooses the interpreter. A second use does nothing unless the requirements changed.
# With WITH_UV=1, uv is tried first. It is faster than pip, but reads none of pip's settings.
set -eu
cd "$(dirname "$0")/.."
VENV=${VENV:-.venv}
unset PYTHONDONTWRITEBYTECODE  # Only what is imported gets compiled, and that must be kept.

find_python() {
    for python in ${PYTHON:-python3.12 python3.11 python3 python}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11, 4))' 2>/dev/null; then
            return
        fi
    done
    echo "jaxnmt needs Python 3.11.4 or later. Install it, or name it in PYTHON." >&2
    exit 1
}

install() {
    if [ -n "${WITH_UV:-}" ] && "$VENV/bin/python" -m pip install --quiet 'uv>=0.14'; then
        "$VENV/bin/uv" pip install --quiet --system-certs --python "$VENV/bin/python" "$@" && return
    fi
    "$VENV/bin/python" -m pip install --quiet --no-compile "$@"
}

has_java() {
    "$VENV/bin/python" -c 'from jaxnmt.tokenize import korean; korean.find_java()' 2>/dev/null
}

install_java() {
    if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null; }; then
        sudo=$([ "$(id -u)" = 0 ] || echo sudo)
        $sudo apt-get update -qq && $sudo apt-get install -qq -y default-jre-headless && return
    fi
    for conda in micromamba mamba conda; do
        if command -v $conda >/dev/null; then
            prefix=$(cd "$VENV" && pwd)/java
            $conda create -q -y -p "$prefix" --override-channels -c conda-forge openjdk &&
                ln -sf "$prefix/bin/java" "$VENV/bin/java" && return
        fi
    done
    echo "Java could not be installed, so Korean will be analysed by Kiwi, not Komoran." >&2
}

wanted=$(cat pyproject.toml constraints.txt | cksum)
if [ "$(cat "$VENV/installed" 2>/dev/null)" != "$wanted" ]; then
    find_python
    echo "Installing jaxnmt into $VENV. This takes a few minutes, once." >&2
    [ -x "$VENV/bin/pip" ] || "$python" -m venv "$VENV"
    install -c constraints.txt -e '.[dev]'
    has_java || install_java
    echo "$wanted" >"$VENV/installed"
fi
