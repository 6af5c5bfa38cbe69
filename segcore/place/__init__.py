"""Find each photo's object and place it on the common canvas."""
