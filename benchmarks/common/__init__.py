"""What the commands share. No command imports another."""
