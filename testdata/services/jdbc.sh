# The database drivers with which Iceberg's JdbcCatalog and PyIceberg's SqlCatalog write beside the broker.
maven
python3 -m pip install --quiet --disable-pip-version-check --no-compile --target python --requirement requirements.txt
