# conda-forge's Prometheus lacks promtool. Debian's is only unpacked, because installing it would start a server.
flock "$CACHE/.debian.lock" sh -c 'apt-get update -qq && apt-get download -qq prometheus'
dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract --strip-components=3 ./usr/bin/promtool
rm prometheus_*.deb
