"""From a mesh, a pose and a light to a camera's image."""
