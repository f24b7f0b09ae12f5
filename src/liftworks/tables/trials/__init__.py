"""What a trial is evaluated from: outcomes, assignments, ad events and visits, read in pieces however long."""
