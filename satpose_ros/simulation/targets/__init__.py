"""What is worked out about a target by rendering it: visibility, edges and symmetry."""
