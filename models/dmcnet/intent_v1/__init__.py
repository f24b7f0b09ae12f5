"""The intent network as format version 1 stored it, so that those models score as they did."""
