# shellcheck shell=bash
# What every part starts with. ../check sets BINARY, CHECKS, TOOLS and WORK, and makes the namespaces.
set -euo pipefail
: "${WORK:?run the parts through deploy/check}"
mount -t tmpfs none "$WORK"
ip link set lo up
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
export HOME=$WORK PYTHONDONTWRITEBYTECODE=1 LC_ALL=C.UTF-8 NO_COLOR=1

fail() {
    echo "FAILED: $*"
    exit 1
}

passed() {
    echo "$* ($SECONDS s)"
}

# Runs a command, and shows its output only if it fails. The output stays in $WORK/last.
quietly() {
    "$@" >"$WORK/last" 2>&1 || fail "$*"$'\n'"$(<"$WORK/last")"
}

# refused WORDS COMMAND...
refused() {
    if "${@:2}" >"$WORK/last" 2>&1 || ! grep -qE "$1" "$WORK/last"; then
        fail "expected a refusal with '$1' from: ${*:2}"$'\n'"$(<"$WORK/last")"
    fi
}

# eventually WHAT COMMAND...
eventually() {
    local deadline=$((SECONDS + 60))
    until "${@:2}" >"$WORK/last" 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for $1"$'\n'"$(<"$WORK/last")"
        sleep 0.5
    done
}
