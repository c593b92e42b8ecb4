# Shared by the checks that run rtbss in another environment. They start in the checkout, and need .venv.
set -euo pipefail
root=$PWD
bin=$root/.venv/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# Install the package alone in $work/site, from a copy, so that the build leaves nothing in the checkout.
install_rtbss() {
    mkdir "$work/source"
    cp -R "$root"/{pyproject.toml,README.md,rtbss,gui,recordings} "$work/source"
    "$bin/python" -m pip install -q --no-deps --no-compile --target "$work/site" "$work/source"
}

# Print the declared dependencies, one a line.
dependencies() {
    "$bin/python" -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        <"$root/pyproject.toml"
}

# foreign_python CONDA_PLATFORM SITE_PACKAGES [PIP_OPTION...]: Python $version in $work/python, with all but the dashboard.
foreign_python() {
    command -v micromamba >/dev/null || { echo "$0 needs micromamba, to fetch a Python for $1" >&2; exit 1; }
    micromamba create -qy -p "$work/python" --platform "$1" -c conda-forge python=$version ${conda_extras:-} >/dev/null
    dependencies | grep -v ';' >"$work/requirements.txt"
    "$bin/python" -m pip install -q --no-compile --target "$work/python/$2" --python-version $version --only-binary :all: \
        -c "$root/requirements.lock" -r "$work/requirements.txt" "${@:3}"
}

# The caller defines `rtbss`. Each of the demo's three talkers must gain 8 dB, and a replay must find one again.
demo_and_replay() {
    cd "$work"
    rtbss demo --no-gui -o demo | tee demo.txt
    [ "$(awk '/dB SI-SDR/ && $4 + 0 >= 8' demo.txt | wc -l)" = 3 ]
    rtbss replay demo/mix.flac --array demo/array.json --fast --seconds 4 -o replayed
    [ -s replayed/source1.wav ]
}
