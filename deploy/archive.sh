#!/bin/sh
# Usage: deploy/archive.sh VERSION FOLDER [OS/ARCH ...]
#
# Writes a release archive for this platform, one without cgo for each other platform that
# is named, and their checksums. "make dist" calls it.
set -eu
version=$1
case $version in
'' | *[!A-Za-z0-9._+-]*)
	echo "make dist needs a VERSION of letters, digits and . _ + -" >&2
	exit 2
	;;
esac
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
cd "$(dirname "$0")/.."
go=${GO:-go}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# copy_licenses FOLDER gathers the notices of the modules that are linked in.
copy_licenses() {
	"$go" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/quern | sort -u |
		while read -r module folder; do
			mkdir -p "$1/$module"
			find "$folder" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
				-exec install -m 644 {} "$1/$module" \;
		done
}

archive() {
	name=quern-$version-$("$go" env GOOS)-$("$go" env GOARCH)
	mkdir "$stage/$name"
	"$go" build -ldflags "-w -X main.release=$version" -o "$stage/$name/" ./cmd/quern
	cp -R LICENSE docs deploy examples "$stage/$name"
	[ ! -f README.md ] || cp README.md "$stage/$name"
	copy_licenses "$stage/$name/licenses"
	tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
	echo "$out/$name.tar.gz"
}

archive
for platform; do
	if [ "$platform" != "$("$go" env GOOS)/$("$go" env GOARCH)" ]; then
		(export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}" && archive)
	fi
done
cd "$out"
checksum=$(command -v sha256sum || echo shasum -a 256)
$checksum "quern-$version"-*.tar.gz >"quern-$version.sha256"
