//! Myriad's client SDK: prediction, reconciliation and interpolation.

pub mod view;
