//! Myriad's membership, join service, health and metrics.
