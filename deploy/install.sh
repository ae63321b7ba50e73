#!/usr/bin/env bash
# Installs or upgrades the service on 64-bit Raspberry Pi OS, Debian or Ubuntu. Safe to run again.
# The configuration and the missions are kept, and a failed upgrade leaves the old version running.
set -euo pipefail
umask 022

usage="usage: sudo deploy/install.sh [--wheels DIR] [--extras NAMES] [--root DIR]
  --wheels DIR  install offline, from a folder that deploy/fetch-wheels.sh filled
  --extras NAMES  bridges to install too, such as moos,mavlink; an upgrade keeps them
  --root DIR    install under DIR, and leave this machine's users and services alone"
fail() { echo "install.sh: $*" >&2; exit 1; }

checkout="$(realpath "$(dirname "$0")/..")"
python="${PYTHON:-python3}"
wheels="" root="" extras=""
while [ $# -gt 0 ]; do
    case "$1" in
        --wheels) wheels="$(realpath -e "${2:?$usage}")"; shift 2 ;;
        --extras) extras="${2:?$usage}"; shift 2 ;;
        --root) root="$(realpath -m "${2:?$usage}")"; shift 2 ;;
        -h | --help) echo "$usage"; exit ;;
        *) fail "$usage" ;;
    esac
done

[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run this with sudo"
[ "$(getconf LONG_BIT)" = 64 ] ||
    fail "this system is 32-bit, and numba needs 64. Flash a 64-bit image of Raspberry Pi OS or BlueOS, or run sidewatch on a second board"
# The unit's ProtectHome hides these folders from the service, and a virtual environment only links to its Python.
interpreter="$(realpath "$("$python" -c 'import sys; print(sys._base_executable)')")" ||
    fail "$python does not run; name another with PYTHON=/path/to/python"
case "$interpreter" in
    "$root"/home/* | "$root"/root/* | "$root"/run/user/*)
        fail "$interpreter is under a home folder, which the service cannot see. Name another: sudo PYTHON=/path/to/python deploy/install.sh" ;;
esac
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' ||
    fail "Python 3.14 or later is needed; name one with PYTHON=/path/to/python"
"$python" -c 'import ensurepip' 2>/dev/null || fail "run: apt install python3-venv"

home="$root/opt/sidewatch" cache="$root/var/cache/sidewatch" config="$root/etc/sidewatch/sidewatch.toml"
mkdir -p "$home" "$cache" "$root/var/lib/sidewatch" "$root/usr/local/bin"
as_service=()
if [ -z "$root" ]; then
    id sidewatch >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/sidewatch --shell /usr/sbin/nologin sidewatch
    usermod --append --groups dialout sidewatch
    chown sidewatch: "$cache" /var/lib/sidewatch
    as_service=(runuser -u sidewatch --)
fi

extras="${extras:-$(cat "$home/extras" 2>/dev/null || true)}"

# Two slots take turns, so the one in use is never written to.
if [ "$(readlink "$home/current" || true)" = a ]; then slot=b; else slot=a; fi
"$python" -m venv --clear "$home/$slot"
if [ -n "$wheels" ]; then
    "$home/$slot/bin/pip" install --quiet --disable-pip-version-check --no-index --find-links "$wheels" "sidewatch${extras:+[$extras]}"
else
    "$home/$slot/bin/pip" install --quiet --disable-pip-version-check "$checkout${extras:+[$extras]}"
fi
(cd / && "${as_service[@]}" env SIDEWATCH_CACHE="$cache" "$home/$slot/bin/sidewatch" doctor)

[ -e "$config" ] || install -D -m 644 "$checkout/deploy/examples/omniscan450.toml" "$config"
install -D -m 644 -t "$root/etc/systemd/system" "$checkout"/systemd/*.service
install -D -m 644 "$checkout/deploy/99-sidewatch.rules" "$root/etc/udev/rules.d/99-sidewatch.rules"
echo "$extras" >"$home/extras"
sync --file-system "$home"
ln -sfn "$slot" "$home/next"
mv -T "$home/next" "$home/current"
ln -sfn "$home/current/bin/sidewatch" "$root/usr/local/bin/sidewatch"

if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    udevadm control --reload && udevadm trigger --subsystem-match=tty
    systemctl daemon-reload
    systemctl try-restart sidewatch sidewatch-ros2 sidewatch-moos sidewatch-mavlink
fi
echo "Installed. Set the addresses in $config, then: sudo systemctl enable --now sidewatch"
