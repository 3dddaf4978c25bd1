venv
