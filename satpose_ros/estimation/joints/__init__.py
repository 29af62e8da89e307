"""The angles of moving parts, found with the pose."""
