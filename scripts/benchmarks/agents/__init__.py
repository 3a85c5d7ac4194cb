"""`continual-re benchmark agents`."""
