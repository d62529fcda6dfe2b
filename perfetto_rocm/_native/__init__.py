"""The modules that setup.py builds. Their contracts are in the .pyi files."""
