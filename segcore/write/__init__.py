"""Write run folders and model files."""
