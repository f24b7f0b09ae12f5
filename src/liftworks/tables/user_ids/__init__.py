"""What lies behind `read_ids`: finding a list's ids, and normalising and hashing them as each ad platform does."""
