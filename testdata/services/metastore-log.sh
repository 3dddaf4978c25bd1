# The listener that writes the notification log of Hive Metastore 2.3.10.
maven
