# Sourced by scripts/run and scripts/test. Sets `root` to the checkout and `venv` to its own Python environment.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "limitscan needs Python 3.11 or later on the PATH." >&2
    return 1
}

# set_up [EXTRA...]: install this checkout and those extras, at the versions in requirements.lock.
set_up() {
    local state extra python
    state=$({ echo "$root"; cat "$root/pyproject.toml" "$root/requirements.lock"; } | cksum)
    if [[ $(cat "$venv/made-in" 2>/dev/null) != "$root" || ! -x $venv/bin/python ]]; then
        python=$(find_python)
        "$python" -m venv --clear "$venv"
        echo "$root" > "$venv/made-in"
    fi
    for extra in "${@:-}"; do
        if [[ $(cat "$venv/installed-$extra" 2>/dev/null) != "$state" ]]; then
            echo "Installing limitscan${extra:+[$extra]} into $venv. This happens once." >&2
            (cd "$root" && "$venv/bin/python" -m pip install --quiet --constraint requirements.lock --editable ".${extra:+[$extra]}")
            echo "$state" > "$venv/installed-$extra"
        fi
    done
}
