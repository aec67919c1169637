"""What we write: tables, model files and results folders."""
