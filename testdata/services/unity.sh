# Unity Catalog's server.
maven
