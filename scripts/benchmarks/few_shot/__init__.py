"""`continual-re benchmark few-shot`."""
