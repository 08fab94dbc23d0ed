"""What every process needs: settings, logs, metrics and a way to stop."""
