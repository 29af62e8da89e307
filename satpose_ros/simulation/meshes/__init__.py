"""Triangle meshes: files, built-in spacecraft, paint and manufacturing error."""
