dates: dmy
columns:
  basket: Each
void:
- Parked
amounts: order
