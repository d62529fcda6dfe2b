"""The compiled modules, built from cython_ext/. Their contracts are in the .pyi files."""
