#!/bin/sh
# Make a Debian package of an unpacked tarball from `make dist`, beside it, and print its path.
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DIRECTORY OLDEST_GLIBC" >&2; exit 2; }
dist=$(cd "$1" && pwd)
version=$("$dist/bin/oc-monitor" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
maintainer="The oc authors <${DEBEMAIL:-$(git log -1 --format=%ae 2>/dev/null || echo root@localhost)}>"
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"

make -s -C "$dist" install DESTDIR="$root" PREFIX=/usr
share=$root/usr/share
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
gzip -9n "$share"/man/man*/*
install -D -m 644 "$dist/LICENSE" "$share/doc/oc/copyright"
install -m 644 "$dist/README.md" "$share/doc/oc"
gzip -9n >"$share/doc/oc/changelog.gz" <<END
oc ($version) unstable; urgency=medium

  * Release $version.

 -- $maintainer  $(date -R)
END

mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: oc
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: libc6 (>= $2)
Suggests: jq, nats-server
Section: admin
Priority: optional
Description: small Unix filters that watch OpenClaw agents
 A live feed of every session in Telegram or another chat, warnings of full
 contexts, loops and spend, and buttons that deal with them from a phone.
END
package=$(dirname "$dist")/oc_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zxz --build "$root" "$package" >/dev/null
echo "$package"
