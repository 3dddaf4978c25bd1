# Nessie's server, as one jar, and the newer Java that it needs.
maven
conda openjdk=21
