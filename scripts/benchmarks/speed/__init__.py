"""`continual-re benchmark speed`."""
