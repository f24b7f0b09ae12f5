"""The intent network: DMCNet's outcomes, built up from the basket that a customer meant to buy."""
