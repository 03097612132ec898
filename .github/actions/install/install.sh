#!/usr/bin/env bash
# Installs a release of Ultra for the later steps of a job. action.yml sets INPUT_*, and the runner the other variables.
# It has to work on Bash 3.2, which macOS has.
set -euo pipefail

fail() {
  echo "::error::$*" >&2
  exit 1
}

case $RUNNER_OS/$RUNNER_ARCH in
  Linux/X64) target=x86_64-unknown-linux-gnu ;;
  Linux/ARM64) target=aarch64-unknown-linux-gnu ;;
  macOS/X64) target=x86_64-apple-darwin ;;
  macOS/ARM64) target=aarch64-apple-darwin ;;
  *) fail "Ultra has no binary for $RUNNER_OS on $RUNNER_ARCH, only for Linux and macOS on X64 and ARM64." ;;
esac

[[ $INPUT_REPOSITORY =~ ^[[:alnum:]_-]+/[[:alnum:]._-]+$ ]] ||
  fail "Set the input 'repository' to the OWNER/REPO that has Ultra's releases. It is '$INPUT_REPOSITORY'."
[[ $INPUT_VERSION =~ ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][[:alnum:].+-]+)?$ ]] ||
  fail "Set the input 'version' to a release, such as 1.2.3. It is '$INPUT_VERSION', and defaults to the action's ref."
[[ $INPUT_SHA256 =~ ^([0-9a-f]{64})?$ ]] ||
  fail "The input 'sha256' must be 64 hex digits in lower case, as in SHA256SUMS. It is '$INPUT_SHA256'."

version=${INPUT_VERSION#v}
name=ultra-$version-$target
archive=$name.tar.gz
release="release v$version of $INPUT_REPOSITORY"
url=$GITHUB_SERVER_URL/$INPUT_REPOSITORY/releases/download/v$version
folder=$(mktemp -d "$RUNNER_TEMP/ultra.XXXXXX")
cd "$folder"

download() {
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 30 --max-time 600 --output "$1" "$url/$1"
}

download SHA256SUMS || fail "Can't download $url/SHA256SUMS. Does the $release exist, and is it public?"
listed=$(awk -v file="$archive" '$2 == file { print $1 }' SHA256SUMS)
[ -n "$listed" ] || fail "The $release doesn't list $archive in its SHA256SUMS."
download "$archive" || fail "Can't download $url/$archive."

if command -v sha256sum >/dev/null; then
  sum=$(sha256sum <"$archive")
else
  sum=$(shasum -a 256 <"$archive")
fi
sum=${sum%% *}
[ "$sum" = "$listed" ] || fail "$archive has the sum $sum, and the release's SHA256SUMS says $listed."
[ "$sum" = "${INPUT_SHA256:-$sum}" ] || fail "$archive has the sum $sum, and the input 'sha256' says $INPUT_SHA256."

tar -xzf "$archive"
rm "$archive"
"$name/ultra" --version ||
  fail "The binary in $archive doesn't run here. On Linux, it needs the glibc of Ubuntu 24.04 or a newer one."
echo "$folder/$name" >>"$GITHUB_PATH"
