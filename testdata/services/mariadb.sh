# Only the programs: the full server package would also start a service.
debian mariadb-server-core mariadb-client-core
