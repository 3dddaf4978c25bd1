# Trino with the Iceberg connector alone, and the JDK that it needs.
conda openjdk=25
maven
tar --extract --strip-components=1 --file jars/*.tar.gz
jar --extract --file jars/*.zip
rm -r jars plugin
mv trino-iceberg-* iceberg
