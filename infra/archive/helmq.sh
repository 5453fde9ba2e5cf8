#!/bin/sh
# Starts helmq with the Node, Helm and kustomize that lie beside it.
self=$0
[ ! -L "$self" ] || self=$(command -p readlink -f "$self")
case $self in
  /*) ;;
  *) self=$PWD/$self ;;
esac
home=${self%/*}/..

export PATH="$home/libexec/bin${PATH:+:$PATH}"
# Node fails to find a home for a user who is not in /etc/passwd. Nothing is written there.
export HOME="${HOME:-/}"
# OpenSSL would otherwise look for its settings in the folder where Node was installed for the build.
export OPENSSL_CONF="${OPENSSL_CONF:-/dev/null}"
# By default Node and malloc size themselves for a large server.
export MALLOC_ARENA_MAX="${MALLOC_ARENA_MAX:-1}"
exec "$home/libexec/bin/node" --max-semi-space-size=2 --heap-growing-percent=30 "$home/app/main.mjs" "$@"
