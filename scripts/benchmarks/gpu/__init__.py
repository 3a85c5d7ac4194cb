"""`continual-re benchmark gpu`."""
