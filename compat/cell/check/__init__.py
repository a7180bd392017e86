"""What the installed wheel is put through."""
