"""`continual-re benchmark continual`."""
