# shellcheck shell=bash
# What the scripts share: timed steps, installing packages, building, and Python environments. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${PAGEWOOD_BUILD:-$root/build}")
sanitized=$build-sanitize
racing=$build-races
reports=({"$build","$sanitized","$racing"}/meson-logs/testlog.json "$build"/{peer,python}-tests.xml)

# Formatting and findings differ between releases; Debian 12 and Ubuntu 24.04 both have this one.
# shellcheck disable=SC2034 # the scripts use it
llvm=14

failed_steps=()

# step COMMAND...: runs and times it, and notes a failure.
step() {
    local started=$SECONDS
    echo "== $1"
    "$@" || failed_steps+=("$1")
    echo "== $1 took $((SECONDS - started)) s"
}

# Prints the steps that failed and the count of test cases, and fails if any did.
conclude() {
    ((${#failed_steps[@]} == 0)) || echo "Failed: ${failed_steps[*]}"
    python3 "$root/scripts/count_tests.py" "${#failed_steps[@]}" "${reports[@]}"
}

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# install_build_tools [FURTHER_PACKAGE...]
install_build_tools() {
    apt_install gcc g++ meson ninja-build pkgconf liburing-dev liblz4-dev libxxhash-dev \
        zlib1g-dev libjansson-dev libfast-float-dev "$@"
}

install_test_tools() {
    install_build_tools check git python3-dev libopenmpi-dev openmpi-bin
}

# Prints the compute capability of this machine's oldest GPU, or else the least that CUDA 13 builds
# for. Newer cards compile that code as they load it.
gpu_architecture() {
    local least=75 found
    found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        grep -xE '[0-9]+\.[0-9]' | tr -d . | sort -n | sed -n 1p) || true
    echo $((found > least ? found : least))
}

# configure DIRECTORY [MESON_OPTION...]: for one GPU architecture, since each adds to the build time.
configure() {
    local directory=$1 again=()
    shift
    [[ -f $directory/build.ninja ]] && again=(--reconfigure)
    meson setup "${again[@]}" -Dgpu_architectures="$(gpu_architecture)" "$@" "$directory" "$root"
}

# build_tests [MESON_OPTION...]
build_tests() {
    configure "$build" -Dtests=enabled -Dpython=true "$@" && meson compile -C "$build"
}

configure_sanitized() {
    configure "$sanitized" -Dtests=enabled -Dwerror=true -Db_sanitize=address,undefined \
        -Dcuda=disabled -Doptimization=1 -Ddebug=true -Dc_args=-g1 -Dcpp_args=-g1
}

# Prints the newest Python on PATH that starts (a version manager's shims may not).
newest_python() {
    local name
    for name in $(compgen -c python3. | grep -xE 'python3\.[0-9]+' | sort -urV); do
        if "$name" -c '' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo python3
}

# use_venv DIRECTORY REQUIREMENTS: puts an environment first on PATH. It is made if it is missing,
# or if $PYTHON names another version than it has.
use_venv() {
    apt_install python3 python3-venv ca-certificates || return
    if [[ ! -x $1/bin/pip || $("$1/bin/python" -V) != "$("${PYTHON:-$1/bin/python}" -V)" ]]; then
        "${PYTHON:-$(newest_python)}" -m venv --clear "$1" || return
    fi
    "$1/bin/python" -m pip install --quiet --no-compile --requirement "$2" || return
    PATH=$1/bin:$PATH
}
