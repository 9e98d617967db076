# shellcheck shell=bash
# What the scripts share: installing packages, building, and Python environments. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this
build=$(realpath -m "${PAGEWOOD_BUILD:-$root/build}")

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

install_build_tools() {
    apt_install gcc g++ meson ninja-build pkgconf liburing-dev liblz4-dev libxxhash-dev \
        zlib1g-dev libjansson-dev libfast-float-dev
}

# configure DIRECTORY [MESON_OPTION...]
configure() {
    local directory=$1 again=()
    shift
    [[ -f $directory/build.ninja ]] && again=(--reconfigure)
    meson setup "${again[@]}" "$@" "$directory" "$root"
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
    "$1/bin/python" -m pip install --quiet --requirement "$2" || return
    PATH=$1/bin:$PATH
}
