"""A throwaway cluster with real kubelets. It has no route out, and changes nothing of the host's."""
