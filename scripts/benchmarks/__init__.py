"""`continual-re benchmark`."""
